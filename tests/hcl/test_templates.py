"""Quoted strings, heredocs, directives and template files."""

from tests.hcl.verdicts import as_template_file, assert_both_refuse, assert_same_values, lines, rendered

QUOTED = r"""
    ""
    "\n\r\t\"\\"
    "\u00e9 \U0001F600 \u0000"
    "e${"\u0301"}"
    "naïve 日本語 😀"
    "# not // a /* comment */"
    "$ % $$ %% $a { } $"
    "$${a} %%{b}"
    "$$${1}"
    "$$$${1}"
    "%${1} $%{ if true }x%{ endif }"
    "$${~ a"
    "\\${1}"
    "\u0024{1}"
    "${1}"
    "${[1]}"
    "${null}"
    "${1}${2}"
    "${""}${true}"
    " ${1.50}"
    "${"${"${1}"}"}"
    "${{ a = "}" }.a}"
    "${ /* } */ 1 }x"
    "a ${~ 1 ~} b"
    " ${~ 1 ~} "
    "a\n\t${~ 1}"
    "${" a "}${~ 1 ~}${" b "}"
    "%{ if true }y%{ endif }"
    "%{ if false }y%{ endif }"
    "%{if false}y%{else}n%{endif}"
    "%{ if true }${1}%{ endif }"
    "%{ if true }y%{ else }${[][0]}%{ endif }"
    "a %{~ if true ~} y %{~ else ~} n %{~ endif ~} b"
    "%{ for v in [1, 2] }${v},%{ endfor }"
    "%{ for k, v in { b = 1, a = 2 } }${k}=${v} %{ endfor }"
    "%{ for v in [] }x%{ endfor }"
    "%{ for v in [1] }%{ endfor }"
    "%{ for v in [1, 2] }%{ if v > 1 }%{ for w in [v, v] }${w}%{ endfor }%{ endif }%{ endfor }"
"""

HEREDOCS = [
    "<<E\nE",
    "<<E\n\nE",
    '<<E\n  a\\n "b"\n  E',
    "<<E\nEE\nE x\n${1}E\nE",
    "<<E\n${1}\nE",
    "<<E\n$${a} %%{b} $ %\nE",
    "<<END-OF_it\na\nEND-OF_it",
    "<<É\nü\nÉ",
    "<<E\r\na\r\n\r\nb\r\nE\r",
    "<<E\na\nE  ",
    "<<A\n${<<B\ninner\nB\n}outer\nA",
    "upper(<<E\na\nE\n)",
    "{\na = <<E\nx\nE\nb = 1\n}",
    "<<-E\n    a\n      b\n  E",
    "<<-E\n    a\n\n \n      \n    b\nE",
    "<<-E\n\ta\n\t\tb\n  c\nE",
    "<<-E\n  a\n${1}\nE",
    '<<-E\n  ${"  a\\n  b"}\n    c\nE',
    "<<-E\n\u00a0\u2003a\n   b\nE",
    "<<-E\r\n  a\r\n\r\n    b\r\n  E\r",
    "<<-E\n  %{ for v in [1, 2] }\n  - ${v}\n  %{ endfor }\nE",
    "<<-E\n  %{ for v in [1, 2] ~}\n  - ${v}\n  %{ endfor ~}\nE",
    "<<-E\n  %{~ for v in [1, 2] ~}\n  - ${v}\n  %{~ endfor ~}\nE",
    "<<E\na\n\n${~ 1 ~}\n\nb\nE",
    # A strip marker does not reach the one blank between a lone sigil and the line feed.
    "<<E\n$\r\n${~ 1}\nE",
    "<<E\n%$\r\n${~ 1}\nE",
    "<<E\n100% \n${~ 1}\nE",
    "<<E\n100%  \n${~ 1}\nE",
    "<<E\n100% \r\n${~ 1}\nE",
]

INVALID = [
    *lines(r"""
        "a${null}"
        "a${[]}"
        "a${{}}"
        "%{ if null }a%{ endif }"
        "%{ if 1 }a%{ endif }"
        "%{ for v in 1 }a%{ endfor }"
        "%{ for v in [null] }${v}%{ endfor }"
        "\a"
        "\$"
        "\x41"
        "\u12"
        "\ud800"
        "\U00110000"
        "a
        "${"
        "${}"
        "${1 2}"
        "${a:b}"
        "%{}"
        "%{ while true }"
        "%{ if true }"
        "%{ endif }"
        "%{ else }"
        "%{ if true }%{ else }%{ else }%{ endif }"
        "%{ if true }%{ endfor }"
        "%{ for v in [] }%{ else }%{ endfor }"
        "%{ for v in [] if true }%{ endfor }"
    """),
    '"a\nb"',
    "<<E\na",
    "<<E \na\nE",
    '<<"E"\na\nE',
    "<<E\na\rb\nE",
]

FILES = [
    "",
    "no line feed",
    'a\\n "b"\n',
    "${[1]}",
    "${1}\n",
    "\ufeffa${1}",
    "a\r\n%{ if true ~}\r\nb\r\n%{ endif ~}\r\n",
    "#!/bin/sh\necho $HOME $$ $${HOME} 100%\n",
    "  a\n\n  ${~ 1 ~}  \n\n  b",
    "$\r\n${~ 1}",
    "100% \n${~ 1}",
    "ends with $",
    "${1}a\rb ${2} $${3} %%{ $$${ $$$${ $%{",
    "${1 ~}\r \n a",
]


def test_quoted_strings():
    assert_same_values(lines(QUOTED))


def test_heredocs():
    assert_same_values(HEREDOCS)


def test_mistakes():
    assert_both_refuse(INVALID)


def test_template_files():
    assert_same_values(FILES, rendered, as_template_file)
