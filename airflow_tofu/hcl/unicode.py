"""Characters as the language counts them, those that make a name, and the boundary between bytes and text."""

from collections.abc import Callable, Sequence
from functools import cache

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.hcl.dialect import DEFAULT_DIALECT, Dialect

WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's White_Space. Python's own idea of it also has four control characters."""

# The clusters of Unicode 15.0. `\X` follows later versions, which also join Indic consonants.
# OpenTofu also lets a joiner tie a pictograph to a Hangul syllable or a flag.
_CLUSTER = r"""
    \r\n | [\r\n\p{GCB=Control}]
  | \p{GCB=Prepend}*
    (?: (?: \p{GCB=L}* (?: \p{GCB=V}+ | \p{GCB=LV} \p{GCB=V}* | \p{GCB=LVT} ) \p{GCB=T}* | \p{GCB=L}+ | \p{GCB=T}+
          | \p{GCB=Regional_Indicator}{1,2} | \p{Extended_Pictographic} )
        (?: \p{GCB=Extend}* \u200d \p{Extended_Pictographic} )*
      | [^\r\n\p{GCB=Control}] )
    [\p{GCB=Extend}\u200d\p{GCB=SpacingMark}]*
"""


@cache
def _cluster_finder(uses_unicode_17: bool) -> Callable[[str], list[str]]:
    import regex

    return regex.compile(r"\X" if uses_unicode_17 else _CLUSTER, regex.VERBOSE).findall


def graphemes(text: str, dialect: Dialect = DEFAULT_DIALECT) -> Sequence[str]:
    return text if text.isascii() and "\r\n" not in text else _cluster_finder(dialect.uses_unicode_17)(text)


def is_identifier(text: str) -> bool:
    if text.replace("-", "_").isidentifier():
        return not text.startswith("-")
    if text.isascii():
        return False
    import regex

    # Python leaves out the letters that compatibility normalization would take apart.
    return regex.fullmatch(r"[\p{ID_Start}_][\p{ID_Continue}-]*", text) is not None


def text_of(data: bytes, function: str) -> str:
    """Decodes a result that OpenTofu passes on unchecked. Its strings can hold any bytes; ours cannot."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise UnsupportedError(
            f"{function}() gave bytes that are not UTF-8 text, which is not supported. Keep binary data in Base64."
        ) from None
