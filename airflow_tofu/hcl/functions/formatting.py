"""`format` and `formatlist`."""

import decimal
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Annotated

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.hcl.dialect import Dialect
from airflow_tofu.hcl.functions.builtin import Anything, Context, Document, Table
from airflow_tofu.hcl.functions.documents import jsonencode
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.unicode import graphemes
from airflow_tofu.values.convert import convert
from airflow_tofu.values.numbers import exact, format_number, is_negative, parse_count
from airflow_tofu.values.paths import is_wholly_known
from airflow_tofu.values.sets import has_known_length
from airflow_tofu.values.types import BOOL, NUMBER, STRING, ListType
from airflow_tofu.values.value import Number, Value, list_of, string, unknown

FUNCTIONS = Table()

_PIECE = re.compile(r"([^%]+)|%(%)|%([-+ #0]*)([1-9]\d*)?(?:\.(\d*))?(?:\[([1-9]\d*)\])?([A-Za-z])|%", re.ASCII)
_RADIX_PREFIXES = {"b": "0b", "d": "", "o": "0", "x": "0x", "X": "0X"}
_UNROUNDED = decimal.Context(prec=decimal.MAX_PREC)
_MAX_WIDTH = 1_000_000


@dataclass(frozen=True, slots=True)
class _Verb:
    letter: str
    flags: str
    width: int
    precision: int | None
    position: int
    """Of its argument, counted from one."""
    dialect: Dialect

    def render(self, value: Value) -> str:
        if self.letter == "v":
            return self._pad(self._natural(value))
        if value.is_null:
            raise CallError("only %v can format null")
        if self.letter == "t":
            return "true" if convert(value, BOOL).data else "false"
        if self.letter in "sq":
            text = convert(value, STRING).data
            text = "".join(graphemes(text, self.dialect)[: self.precision]) if self.precision else text
            return self._pad(text if self.letter == "s" else jsonencode(string(text)))
        if self.letter in _RADIX_PREFIXES:
            return self._integer(convert(value, NUMBER).data)
        if self.letter in "eEfgG":
            return self._real(convert(value, NUMBER).data)
        raise CallError("the format has an unknown verb")

    def _natural(self, value: Value) -> str:
        if "#" not in self.flags and not value.is_null:
            if value.type is STRING:
                return str(value.data)
            if value.type is NUMBER:
                amount = value.data
                if isinstance(amount, float):
                    return format_number(amount)
                digits = _magnitude(amount, "g", None)
                return f"-{digits}" if is_negative(amount) else digits
        return jsonencode(value)

    def _pad(self, text: str) -> str:
        if not self.width:
            return text
        padding = ("0" if "0" in self.flags else " ") * (self.width - len(graphemes(text, self.dialect)))
        return text + padding if "-" in self.flags else padding + text

    def _sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""

    def _align(self, lead: str, digits: str, *, zeros: bool) -> str:
        if zeros:
            return lead + digits.rjust(self.width - len(lead), "0")
        return (lead + digits).ljust(self.width) if "-" in self.flags else (lead + digits).rjust(self.width)

    def _integer(self, amount: Number) -> str:
        if not isinstance(amount, int):
            raise CallError(f"%{self.letter} needs a whole number")
        if amount == 0 and self.precision == 0:
            return ""
        lead = self._sign(amount < 0) + (_RADIX_PREFIXES[self.letter] if "#" in self.flags else "")
        # Python refuses to print a very long int in base ten.
        digits = f"{Decimal(abs(amount)):f}" if self.letter == "d" else format(abs(amount), self.letter)
        digits = digits.zfill(self.precision or 0)
        return self._align(lead, digits, zeros="0" in self.flags and "-" not in self.flags and self.precision is None)

    def _real(self, amount: Number) -> str:
        sign = self._sign(is_negative(amount))
        if isinstance(amount, float):
            return self._align(" " if amount > 0 and " " in self.flags else sign or "+", "Inf", zeros=False)
        digits = _magnitude(amount, self.letter.lower(), self.precision)
        return self._align(sign, digits.upper() if self.letter.isupper() else digits, zeros="0" in self.flags)


def _magnitude(amount: Number, letter: str, precision: int | None) -> str:
    """A finite number without its sign, under the verb e, f or g."""
    if letter == "g" and precision is None:
        return _general(Decimal(format_number(amount).lstrip("-")), 6)
    numerator, denominator = exact(amount).as_integer_ratio()
    places = denominator.bit_length() - 1
    digits = Decimal(abs(numerator) * 5**places).scaleb(-places, _UNROUNDED)
    precision = 6 if precision is None else precision
    if letter == "g":
        return _general(decimal.Context(prec=precision or 1).plus(digits), precision or 1)
    return f"{digits:.{precision}f}" if letter == "f" else _scientific(digits, precision)


def _general(digits: Decimal, exponent_limit: int) -> str:
    digits = digits.normalize(_UNROUNDED)
    if -4 <= digits.adjusted() < exponent_limit:
        return f"{digits:f}"
    return _scientific(digits, len(digits.as_tuple().digits) - 1)


def _scientific(digits: Decimal, places: int) -> str:
    mantissa, exponent = f"{digits:.{places}e}".split("e")
    return f"{mantissa}e{int(exponent) if digits else 0:+03}"


@lru_cache(maxsize=1024)
def _parse(layout: str, dialect: Dialect) -> tuple[list[str | _Verb], int]:
    """The literal texts and verbs, and how many arguments they take."""
    pieces: list[str | _Verb] = []
    position = needed = 0
    for match in _PIECE.finditer(layout):
        text, percent, flags, width, precision, chosen, letter = match.groups()
        if text or percent:
            pieces.append(text or percent)
            continue
        if not letter:
            raise CallError("the format has a % that starts no verb")
        position = parse_count(chosen) if chosen else position + 1
        needed = max(needed, position)
        columns = parse_count(width or "")
        places = None if precision is None else parse_count(precision)
        if max(columns, places or 0) > _MAX_WIDTH:
            raise UnsupportedError(f"A width or precision beyond {_MAX_WIDTH:,} in format() is not supported.")
        pieces.append(_Verb(letter, flags, columns, places, position, dialect))
    return pieces, needed


def _render(layout: str, arguments: Sequence[Value], dialect: Dialect) -> str:
    pieces, needed = _parse(layout, dialect)
    if needed != len(arguments):
        raise CallError(f"the format takes {needed} value(s), not {len(arguments)}")
    return "".join([p if isinstance(p, str) else p.render(arguments[p.position - 1]) for p in pieces])


@FUNCTIONS.add
def format_(context: Context, layout: str, *arguments: Document) -> str:
    return _render(layout, arguments, context.dialect)


@FUNCTIONS.add
def formatlist(context: Context, layout: str, *arguments: Anything) -> Annotated[Value, ListType(STRING)]:
    if not all(
        a.type in (STRING, NUMBER, BOOL) or a.is_null or (a.is_known and has_known_length(a)) for a in arguments
    ):
        return unknown(ListType(STRING))
    lengths = {len(argument.data) for argument in arguments if isinstance(argument.data, tuple)}
    if len(lengths) > 1:
        raise CallError("all the lists must be of one length")
    results = []
    for position in range(max(lengths, default=1)):
        row = [a.data[position] if isinstance(a.data, tuple) else a for a in arguments]
        results.append(
            string(_render(layout, row, context.dialect)) if all(map(is_wholly_known, row)) else unknown(STRING)
        )
    return list_of(STRING, results)
