"""Operators, constructors, indexes, splats, loops, conditionals and calls."""

import pytest

from tests.hcl.verdicts import assert_both_refuse, assert_same_values, lines

VALID = {
    "operators": """
        1 + 2 * 3 - 4 / 8 % 3
        10 - 3 - 2
        64 / 4 / 2
        -2 * -3
        - - 1
        1 - -1
        -[1][0]
        !!true
        !true == false
        1 < 2 == 2 > 1
        [1 <= 1, 1 >= 2, 1 != 2]
        true || false && false
        "1" + "2"
        "10" > "9"
        "true" && "1"
        !"0"
        false && [][0]
        [][0] && false
        true || {}.a
        false && null
        null || true
        null && true
    """,
    "equality": r"""
        1 == "1"
        1 == 1.0
        null == null
        tostring(null) == tonumber(null)
        [] == null
        [] == tolist([])
        [1] == tolist([1])
        {} == tomap({})
        { a = 1, b = 2 } == { b = 2, a = 1 }
        [null] == [tostring(null)]
        toset([1, 2]) == toset([2, 1, 1])
        tomap({ a = 1 }) == tomap({ b = 1 })
        tolist([1]) == tolist([1, 1])
        "e\u0301" == "\u00e9"
    """,
    "constructors": r"""
        [1, "a", [true], { b = null },]
        { a : 1, "b" = 2, }
        { a = 1, a = "again" }
        { 1 = "n", true = "t", null = "z", 1.50 = "f" }
        { ("a") = 1, "${"b"}c" = 2, (1 + 1) = 3, upper("d") = 4 }
        { a-b = 1, _c = 2, größe = 3, 名前 = 4 }
        { a = 1, for = 2, if = 3, in = 4 }
        { "e\u0301" = 1 }["\u00e9"]
        [for k in ["x"] : { k = 1, (k) = 2 }]
    """,
    "indexes": """
        ["a", "b"][1]
        ["a", "b"]["1"]
        ["a", "b"][1.0]
        ["a", "b"].1
        [{ a = [5] }].0.a.0
        [[1, 2]][0][2 - 1]
        tolist(["a"])[0]
        { a = 1 }["a"]
        { 1 = "x" }[1]
        { 1 = "x" }.1
        { true = "x" }[true]
        tomap({ a = 1 }).a
        { a = { b = null } } . a . b
    """,
    "splats": """
        [{ a = 1 }, { a = "x" }][*].a
        tolist([{ a = 1 }, { a = 2 }])[*].a
        toset([{ a = 2 }, { a = 1 }])[*].a
        toset(["b", "a"])[*]
        [{ a = [1, 2] }, { a = [3, 4] }][*].a[0]
        [{ a = [1, 2] }, { a = [3, 4] }].*.a[0]
        [{ a = [1, 2] }, { a = [3, 4] }].*.a.0
        ([{ a = [1, 2] }, { a = [3, 4] }][*].a)[0]
        [{ a = [{ b = 1 }] }, { a = [] }][*].a[*].b
        [{ a = [{ b = 1 }] }, { a = [] }][*].a.*.b
        [[1, 2], [3, 4]][*][0 + 1]
        { a = 1 }[*].a
        tomap({ a = 1 })[*]
        "x"[*]
        null[*]
        tostring(null)[*].a
        [][*].a
        slice(tolist([{ a = 1 }]), 0, 0)[*].a
    """,
    "loops": """
        [for v in [1, 2, 3] : v * 2 if v != 2]
        [for i, v in ["a", "b"] : "${i}${v}"]
        [for k, v in { b = 1, a = 2, B = 3, é = 4 } : k]
        [for k, v in toset(["b", "a"]) : [k, v]]
        { for v in ["a", "b"] : v => upper(v) }
        { for i, v in ["a", "b", "a"] : v => i... }
        { for v in [1, true] : v => v }
        [for v in [[1, 2], [3]] : [for v in v : v]]
        [for v in [1, 2] : [for w in [3, 4] : v * w]]
        [for v, v in ["a"] : v]
        [for v in [1] : v if "true"]
        [for v in [null, { a = 1 }] : v.a if v != null]
        [for v in [] : [][0]]
        [for v in [false] : v if v && {}.a]
        { for v in [] : null => v }
        [for for in [1] : (for)]
        [for i, v in [0, 0, 0] : i / length([1, 2, 3])]
    """,
    "conditionals": """
        true ? 1 : false ? 2 : 3
        false ? 1 : false ? 2 : 3
        true ? false ? 1 : 2 : 3
        1 < 2 ? "a" : "b"
        "false" ? 1 : 2
        true ? 1 : "a"
        true ? true : "a"
        true ? null : 1
        false ? [1] : null
        true ? null : null
        true ? [] : ["a"]
        true ? [1] : ["a"]
        true ? [1] : ["a", true]
        true ? [1] : tolist(["a"])
        true ? ["b", "a", "b"] : toset(["c"])
        true ? toset([1]) : tolist(["a"])
        true ? {} : { a = 1 }
        true ? { a = 1 } : { a = "x" }
        true ? { a = 1 } : { b = "x" }
        true ? { a = 1 } : tomap({ b = "x" })
        true ? { a = null } : { a = [1] }
        true ? [{ a = 1 }] : [{ b = 2 }, {}]
        false ? [{ a = 1, b = [2] }] : []
        true ? 1 : [][0]
        true ? 1 : "${[][0]}x"
        true ? "1" : [][0] + 1
    """,
    "calls": """
        max(1, 2,)
        max([1, 5, 2]...)
        max(7, toset([1, 5])...)
        core::upper("a")
        upper ("a")
        try([][0], {}.a, "last")
        try(null, 1)
        try(tonumber("x"), 0)
        try([1, 2]...)
        [can([][0]), can(null), core::can(1 + "a")]
    """,
    "sensitivity": """
        sensitive(1) + 1
        -sensitive(1)
        !sensitive(true)
        [sensitive(1)] == [1]
        false && sensitive(true)
        [1, sensitive(2), { a = sensitive(3) }]
        { (sensitive("k")) = 1 }
        sensitive({ a = [1] }).a[0]
        [1, sensitive(2)][0]
        [1, 2][sensitive(0)]
        { a = 1 }[sensitive("a")]
        tomap({ a = 1 })[sensitive("a")]
        sensitive([{ a = 1 }])[*].a
        [{ a = sensitive(1) }, { a = 2 }][*].a
        sensitive(null)[*]
        sensitive(true) ? 1 : 2
        true ? 1 : sensitive(2)
        true ? [1] : [sensitive(2)]
        true ? [sensitive(1)] : toset(["a"])
        [for v in sensitive([1]) : v]
        [for v in [1, sensitive(2)] : v]
        [for v in [1] : v if sensitive(false)]
        { for v in [sensitive("k")] : v => 1 }
        "a${sensitive("b")}"
        "%{ for v in sensitive([1]) }x%{ endfor }"
        "%{ if sensitive(true) }x%{ endif }"
        max(sensitive([1, 2])...)
        try(sensitive([1])[0], 2)
        can(sensitive(1))
    """,
    "the type of a part that fails": """
        can([1, 2][*].a && false)
        can(true || [[1]][*].a)
        true || sensitive(true) && [1].*.a
        can(true ? 1 : [1][*].a)
        can("x${[]}" && false)
        can("true${[]}x" && false)
        can("%{ for v in [[]] }x${v}%{ endfor }" && false)
    """,
}

INVALID = """
    1 + "a"
    1 + true
    1 + null
    -null
    -[1]
    !1
    !"yes"
    "a" < "b"
    true && [][0]
    false && 1
    false || null
    [1, 2][*].a && false
    { (null) = 1 }
    { ([]) = 1 }
    [1][1]
    [1][-1]
    [1, 2][0.5]
    [1]["a"]
    [1][null]
    [1][true]
    [1].a
    tolist([1])[1]
    toset([1])[0]
    { a = 1 }.b
    tomap({ a = 1 })["b"]
    { a = 1 }[[]]
    "abc"[0]
    null.a
    null[0]
    [{ a = 1 }, {}][*].a
    (true ? null : [1])[*]
    slice(tolist([{ a = 1 }]), 0, 0)[*].b
    [for v in null : v]
    [for v in "abc" : v]
    [for v in [1] : v if null]
    [for v in [1] : v if 1]
    [for v in [] : v if "maybe"]
    { for v in [1, 1] : v => v }
    { for v in [null] : v => 1 }
    { for v in [[]] : v => 1 }
    null ? 1 : 2
    1 ? 1 : 2
    true ? 1 : true
    true ? 1 : []
    true ? [] : {}
    true ? { a = 1 } : { a = [] }
    true ? { a = 1, b = [] } : {}
    false ? 1 : [][0]
    true ? [[1], []] : tolist([])
    [for v in [false] : v if {}.a && v]
    [for v in [] : v if (v ? false : tomap(v))]
    true ? { a = [1], b = [] } : tomap({})
    max(1...)
    max(null...)
    max({ a = 1 }...)
    try()
    try([][0])
    can()
    can(1, 2)
"""

MALFORMED = """
    1 +
    +1
    1 2
    1 & 2
    1 ** 2
    1 === 2
    (1
    ()
    [,]
    [1,,]
    { a }
    { a = 1 b = 2 }
    { for = 1 }
    true ? 1
    [1][]
    [1].
    [1][*
    [[1]].*.*
    [for v in [1] v]
    [for in [1] : 1]
    [for v in [1] : v => v]
    [for v in [1] : v...]
    { for v in [1] : v }
    [for a, b, c in [1] : a]
    max([1]..., 2)
    max(,)
    core::upper
    'a'
    1.2.3
    .5
    0x10
    1_000
    “a”
"""


@pytest.mark.parametrize("topic", VALID)
def test_values(topic):
    assert_same_values(lines(VALID[topic]))


def test_mistakes():
    assert_both_refuse(lines(INVALID))


def test_bad_syntax():
    assert_both_refuse(lines(MALFORMED))
