"""Seeded random expressions, type constraints and templates. The badly typed ones probe how mistakes spread."""

import os
import random
import re

ROUNDS = int(os.environ.get("AIRFLOW_TOFU_SOAK", "1"))
"""How many batches each property test tries."""

# In a production, <kind> is an expression of that kind, and <=kind> one that may use the loop's k and v.
_LEAVES = {
    "number": ["0", "1", "2", "3", "7", "10", "0.1", "0.5", "2.75", "1e3", "1e-7", "12345678901234567890", '"2"'],
    "string": ['"a"', '"b"', '""', '"1"', '"true"', '"é"', '"B c"', '"<\\n>"', '"0.50"'],
    "bool": ["true", "false", "true", "false", '"true"'],
    "sequence": [
        "[]",
        "[1, 2]",
        '["b", "a"]',
        'tolist(["a"])',
        "toset([2, 1])",
        "tolist([])",
        "[{ a = 1 }, { a = 2 }]",
        "[[1], []]",
    ],
    "mapping": [
        "{}",
        "tomap({})",
        "{ a = 1 }",
        '{ a = "x", b = "y" }',
        "tomap({ a = 1, b = 2 })",
        "{ a = [1], b = { a = null } }",
    ],
    "odd": ["null", "null", "tostring(null)", "tonumber(null)", "(true ? null : [1])", "[][0]", "{}.a", "null.a"],
}
_FOR_ANY_KIND = [
    "(<bool> ? <same> : <same>)",
    "(<bool> ? <same> : <any>)",
    "(<bool> ? <any> : <same>)",
    "sensitive(<same>)",
    "try(<same>, <same>)",
    "[<same>, <any>][0]",
    "{ a = <same>, b = <any> }[<string>]",
    "{ a = <same> }.a",
    '"${<same>}"',
    "(<sequence>)[<position>]",
    "(<mapping>).a",
    '(<mapping>)["b"]',
]
_PRODUCTIONS = {
    "number": [
        *(f"(<number> {operator} <number>)" for operator in "+-*/%"),
        "(<number> - <number> * <number> % <number> + <number>)",
        "-<number>",
        "length(<sequence>)",
        "(length(<string>) / length(<sequence>))",
        "tonumber(<string>)",
        "max(<sequence>...)",
        "floor(<number>)",
    ],
    "string": [
        '"x${<primitive>}"',
        '"${<primitive>} ${~ <primitive> ~} y"',
        '"%{ if <bool> }${<primitive>}%{ else } n%{ endif }"',
        '"%{ for k, v in <collection> ~} ${<=primitive>},%{ endfor }"',
        "tostring(<primitive>)",
        'join("-", <sequence>)',
        "jsonencode(<any>)",
        "coalesce(<primitive>, <primitive>)",
    ],
    "bool": [
        *(f"(<number> {operator} <number>)" for operator in ("<", "<=", ">", ">=", "==")),
        "(<bool> && <bool>)",
        "(<bool> || <bool>)",
        "(<bool> || <bool> && <bool>)",
        "!<bool>",
        "(<any> == <any>)",
        "(<sequence> != <sequence>)",
        "(<any> != null)",
        "can(<any>)",
        "contains(<sequence>, <any>)",
    ],
    "sequence": [
        "[<any>]",
        "[<any>, <any>]",
        "[<primitive>, <primitive>, <primitive>]",
        "[<mapping>, <mapping>]",
        "[<sequence>, <sequence>]",
        *["tolist(<sequence>)", "toset(<sequence>)", "tolist([<any>, <any>])"] * 2,
        "toset([<mapping>, <mapping>, <mapping>])",
        "[for k, v in <collection> : <=any>]",
        "[for k, v in <collection> : <=any> if <=bool>]",
        "(<any>)[*]",
        "(<sequence>)[*].a",
        "(<sequence>)[*][<position>]",
        "(<sequence>).*.a",
        "(<sequence>)[*].a[*]",
        "concat(<sequence>, <sequence>)",
        "flatten(<sequence>)",
        "values(<mapping>)",
        "distinct(<sequence>)",
    ],
    "mapping": [
        "{ a = <any> }",
        "{ a = <any>, b = <any> }",
        "{ a = <primitive>, b = <primitive> }",
        "{ (<primitive>) = <any>, a = <any> }",
        *["tomap(<mapping>)", "tomap({ a = <any>, b = <any> })"] * 2,
        "{ for k, v in <collection> : k => <=any> }",
        "{ for k, v in <collection> : <=primitive> => <=any>... if <=bool> }",
        "{ for k, v in <collection> : <=primitive> => v }",
        "merge(<mapping>, <mapping>)",
    ],
}
_UNIONS = {
    "any": [*_PRODUCTIONS, "sequence", "mapping"],
    "primitive": ["number", "string", "bool"],
    "collection": ["sequence", "mapping"],
    "position": ["position"],
}
_DEFAULTS = {
    "string": ['"d"', "5"],
    "number": ["5", '"6"'],
    "bool": ["true"],
    "any": ['"d"', "[]", "{ a = 1 }", "null"],
    "list": ["[]", "[null]"],
    "set": ["[]", "[null]"],
    "map": ["{}", "{ d = null }"],
    "tuple": ["[null, null]"],
    "object": ["{ a = null, b = null }"],
}
_TEXTS = [
    "\n",
    "\n",
    "\n  ",
    "\n    ",
    "\n\t",
    "\r\n",
    " ",
    "  ",
    "\u00a0",
    "a",
    "é",
    "$",
    "%",
    "$${",
    "%%{",
    "\\",
    '"',
    "}",
]
_HOLE = re.compile(r"<(=?)([a-z]+)>")


class Generator:
    def __init__(self, seed, wrap_leaf=lambda text: text):
        self._random = random.Random(seed)
        self._wrap_leaf = wrap_leaf

    def expressions(self, count):
        return [self.expression("any", self._random.randint(1, 4)) for _ in range(count)]

    def expression(self, kind, depth, in_loop=False):
        choose, chance = self._random.choice, self._random.random
        kind = choose(_UNIONS["any"] if chance() < 0.02 else _UNIONS.get(kind, [kind]))
        if in_loop and chance() < 0.35:
            return choose("kvv")
        if kind == "position":
            return self._wrap_leaf(choose(["0", "0", "1", '"0"', "sensitive(0)", "-1", "0.5"]))
        if depth == 0 or chance() < 0.15:
            return self._wrap_leaf(choose(_LEAVES["odd" if chance() < 0.05 else kind]))
        production = choose(_FOR_ANY_KIND if chance() < 0.35 else _PRODUCTIONS[kind]).replace("<same>", f"<{kind}>")
        return _HOLE.sub(lambda hole: self.expression(hole[2], depth - 1, in_loop or bool(hole[1])), production)

    def typed_value(self, depth):
        """A type constraint, and a value that mostly suits it."""
        constraint, make_value = self._constraint(depth)
        return constraint, make_value()

    def _constraint(self, depth):
        choose, chance = self._random.choice, self._random.random
        kind = choose(["string", "number", "bool", "any", *["list", "set", "map", "tuple", "object", "object"] * depth])
        parts = (
            {} if kind in ("string", "number", "bool", "any") else {name: self._constraint(depth - 1) for name in "ab"}
        )

        def value():
            if chance() < 0.1:
                return choose(["null", self.expression("any", 0)])
            if not parts:
                return self.expression(kind, 0)
            makers = {name: parts[name if kind in ("tuple", "object") else "a"][1] for name in "ab"}
            items = {name: make() for name, make in makers.items() if kind == "tuple" or chance() < 0.8}
            if kind in ("map", "object"):
                text = "{ " + ", ".join(f"{name} = {item}" for name, item in items.items()) + " }"
                return choose(["{0}", "{0}", "{0}", "sensitive({0})", "try(tomap({0}), null)"]).format(text)
            text = f"[{', '.join(items.values())}]"
            return choose(["{0}", "{0}", "{0}", "try(toset({0}), null)", "try(tolist({0}), null)"]).format(text)

        def attribute(text):
            default = choose(_DEFAULTS[re.match("[a-z]+", text)[0]])
            return choose([text, f"optional({text})", f"optional({text}, {default})"])

        if kind == "object":
            return "object({ " + ", ".join(f"{n} = {attribute(text)}" for n, (text, _) in parts.items()) + " })", value
        if kind == "tuple":
            return f"tuple([{', '.join(text for text, _ in parts.values())}])", value
        return f"{kind}({parts['a'][0]})" if parts else kind, value

    def heredoc(self):
        opening = self._random.choice(["<<E\n", "<<-E\n", "<<-E\n  ", "<<-E\r\n    "])
        return f"{opening}{self.template()}\n E"

    def template(self, depth=2):
        """Text that is rich in what indentation and strip markers act on."""
        choose = self._random.choice

        def sequence(sigil, inside):
            return f"{sigil}{{{choose(['', '~', ' '])}{inside}{choose(['', '~', ' '])}}}"

        def piece():
            kind = choose(["text"] * 8 + ["value", "value"] + ["if", "for"] * bool(depth))
            if kind == "if":
                otherwise = choose(["", sequence("%", "else") + self.template(depth - 1)])
                opening = sequence("%", f"if {choose(['true', 'false'])}")
                return opening + self.template(depth - 1) + otherwise + sequence("%", "endif")
            if kind == "for":
                return sequence("%", "for v in [1, 2]") + self.template(depth - 1) + sequence("%", "endfor")
            return sequence("$", choose(["1", '" x "', '"\\n"', "\n2\n"])) if kind == "value" else choose(_TEXTS)

        return "".join(piece() for _ in range(self._random.randint(0, 6)))
