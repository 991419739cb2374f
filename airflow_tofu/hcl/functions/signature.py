"""What every call goes through: counting and converting arguments, and the rules for nulls, unknowns and marks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from airflow_tofu.exceptions import ConfigurationError, UnsupportedError
from airflow_tofu.values.convert import convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import all_marks, is_wholly_known, unmark_deep
from airflow_tofu.values.types import DYNAMIC, Type
from airflow_tofu.values.value import Value, unknown


class CallError(ConfigurationError):
    """A function has no result for its arguments.

    It never quotes a value, since a secret need not be marked. The detail may hold a name, such as that of an
    attribute or of a template's variable, and is withheld if any argument is marked.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


class Marks(Enum):
    """Which marks move from an argument to the result, unseen by the implementation."""

    ALL = auto()
    OUTER = auto()
    """Those of a collection itself. Its elements keep theirs, so it is never walked."""
    NONE = auto()


@dataclass(frozen=True, slots=True)
class Parameter:
    type: Type = DYNAMIC
    allow_null: bool = False
    allow_unknown: bool = False
    """Without it, an unknown argument makes the result unknown."""
    allow_partly_unknown: bool = True
    """Without it, so does an unknown anywhere inside the argument."""
    marks: Marks = Marks.ALL


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    parameters: Sequence[Parameter]
    variadic: Parameter | None = None
    returns: Type = DYNAMIC
    """The type of an unknown result."""

    def call(self, arguments: Sequence[Value], implementation: Callable[[list[Value]], Value]) -> Value:
        """Runs the implementation on the arguments as the parameters ask for them, unless the result is unknown."""
        try:
            prepared, marks, decidable = self._prepare(arguments)
            return (implementation(prepared) if decidable else unknown(self.returns)).marked(marks)
        except UnicodeError:
            raise UnsupportedError(
                f"{self.name}() takes or returns a string that is not valid UTF-8, which is not supported. "
                "Keep binary data in Base64."
            ) from None
        except ConfigurationError as error:
            problem = error.problem if isinstance(error, InvalidValueError) else str(error)
            if any(map(all_marks, arguments)):
                reason = error.reason if isinstance(error, CallError) else "an argument is not valid"
                problem = reason if reason == problem else f"{reason} (details would reveal a sensitive value)"
        # Raised outside the handler, so that the withheld detail is not attached as its context.
        raise CallError(f"Call to {self.name}() failed", problem)

    def _prepare(self, arguments: Sequence[Value]) -> tuple[list[Value], int, bool]:
        prepared = []
        marks = 0
        decidable = True
        for position, (parameter, argument) in enumerate(zip(self._match(len(arguments)), arguments, strict=True), 1):
            if argument.data is None and not parameter.allow_null:
                raise CallError(f"argument {position} must not be null")
            if parameter.type is not DYNAMIC and parameter.type is not argument.type:
                try:
                    argument = convert(argument, parameter.type)
                except InvalidValueError as error:
                    raise CallError(f"argument {position} has the wrong type", error.problem) from None
            if parameter.marks is Marks.OUTER:
                marks |= argument.marks
                argument = argument.unmarked()
            elif parameter.marks is Marks.ALL and (found := all_marks(argument)):
                marks |= found
                argument = unmark_deep(argument)
            if not parameter.allow_unknown:
                decidable &= argument.is_known if parameter.allow_partly_unknown else is_wholly_known(argument)
            prepared.append(argument)
        return prepared, marks, decidable

    def _match(self, count: int) -> Sequence[Parameter]:
        extra = count - len(self.parameters)
        if extra == 0:
            return self.parameters
        if extra > 0 and self.variadic:
            return [*self.parameters, *[self.variadic] * extra]
        bound = "at least " if self.variadic else ""
        raise CallError(f"it takes {bound}{len(self.parameters)} argument(s), not {count}")
