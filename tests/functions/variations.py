"""Takes a call apart, and puts it together again with other arguments."""

from airflow_tofu.hcl.parser import parse_expression
from airflow_tofu.hcl.source import HclError
from airflow_tofu.hcl.static import function_calls
from airflow_tofu.hcl.syntax import Call


def functions_in(expression):
    return {call.name for call in function_calls(parse_expression(expression, "case"))}


def with_each_argument(expression, forms):
    """For each argument and each form, such as `sensitive({})`, the call with that one argument in that form."""
    name, arguments = _split(expression)
    return [
        _call(name, [*arguments[:position], form.format(arguments[position]), *arguments[position + 1 :]])
        for position in range(_values_among(name, arguments))
        for form in forms
    ]


def with_all_arguments(expression, form):
    name, arguments = _split(expression)
    count = _values_among(name, arguments)
    # What is not a plain call stays as it is.
    return _call(name, [*map(form.format, arguments[:count]), *arguments[count:]]) if count else expression


def as_accepted_by(binary, expression):
    """Terraform takes the template of `templatestring` only from a reference."""
    if not (binary.startswith("terraform") and expression.startswith("templatestring(")):
        return expression
    name, arguments = _split(expression)
    return f"[for text in [{arguments[0]}] : {_call(name, ['text', *arguments[1:]])}][0]" if arguments else expression


def _call(name, arguments):
    return f"{name}({', '.join(arguments)})"


def _values_among(name, arguments):
    """The second argument of `convert` is a type."""
    return len(arguments[:1] if name.endswith("convert") else arguments)


def _split(expression):
    call = parse_expression(expression, "case")
    if not isinstance(call, Call) or call.expands_last or not call.arguments:
        return "", []
    arguments, pending = [], []
    for piece in expression[len(call.name) + 1 : -1].split(","):
        pending.append(piece)
        try:
            parse_expression(",".join(pending), "case")
        except HclError:
            continue
        arguments.append(",".join(pending).strip())
        pending = []
    assert len(arguments) == len(call.arguments), expression
    return call.name, arguments
