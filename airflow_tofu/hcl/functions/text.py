"""Functions of strings."""

from airflow_tofu.hcl.functions.builtin import Context, Table, Texts
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.unicode import WHITESPACE, graphemes

FUNCTIONS = Table()


def _first_single(*forms: str) -> str:
    """Case maps one character to one, so "ß" stays where Python would write "SS"."""
    return next(form for form in forms if len(form) == 1)


@FUNCTIONS.add
def upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join([_first_single(c.upper(), c.title(), c) for c in text])


@FUNCTIONS.add
def lower(text: str) -> str:
    return text.lower() if text.isascii() else "".join([c.lower()[0] for c in text])


@FUNCTIONS.add
def title(text: str) -> str:
    def ends_word(c: str) -> bool:
        return c in WHITESPACE or (c.isascii() and not c.isalnum() and c != "_")

    pairs = zip(" " + text, text, strict=False)
    return "".join(_first_single(c.title(), c) if ends_word(before) else c for before, c in pairs)


@FUNCTIONS.add
def chomp(text: str) -> str:
    return text.rstrip("\r\n")


@FUNCTIONS.add
def trim(text: str, characters: str) -> str:
    return text.strip(characters)


@FUNCTIONS.add
def trimspace(text: str) -> str:
    return text.strip(WHITESPACE)


@FUNCTIONS.add
def trimprefix(text: str, prefix: str) -> str:
    return text.removeprefix(prefix)


@FUNCTIONS.add
def trimsuffix(text: str, suffix: str) -> str:
    return text.removesuffix(suffix)


@FUNCTIONS.add
def startswith(text: str, prefix: str) -> bool:
    return text.startswith(prefix)


@FUNCTIONS.add
def endswith(text: str, suffix: str) -> bool:
    return text.endswith(suffix)


@FUNCTIONS.add
def strcontains(text: str, part: str) -> bool:
    return part in text


@FUNCTIONS.add
def indent(spaces: int, text: str) -> str:
    if spaces < 0:
        raise CallError("the number of spaces must not be negative")
    return text.replace("\n", "\n" + " " * spaces)


@FUNCTIONS.add
def strrev(context: Context, text: str) -> str:
    return "".join(reversed(graphemes(text, context.dialect)))


@FUNCTIONS.add
def substr(context: Context, text: str, offset: int, length: int) -> str:
    rest = graphemes(text, context.dialect)[offset:]
    # After a negative offset, OpenTofu takes a length of zero to mean the rest too.
    return "".join(rest if length < 0 or (length == 0 and offset < 0) else rest[:length])


@FUNCTIONS.add
def split(separator: str, text: str) -> list[str]:
    return text.split(separator) if separator else list(text)


def without_nulls(texts: list[str | None]) -> list[str]:
    present = [text for text in texts if text is not None]
    if len(present) < len(texts):
        raise CallError(f"element {texts.index(None)} is null, where a string is required")
    return present


@FUNCTIONS.add
def join(separator: str, first: Texts, *others: Texts) -> str:
    return separator.join([text for texts in (first, *others) for text in without_nulls(texts)])


@FUNCTIONS.add
def sort(texts: Texts) -> list[str]:
    return sorted(without_nulls(texts))


@FUNCTIONS.add
def compact(texts: Texts) -> list[str]:
    return [text for text in texts if text]
