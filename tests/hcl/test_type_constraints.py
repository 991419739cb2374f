"""The `type` of a variable, with `optional()` and its defaults."""

from tests.hcl.variables import as_module_call, converted, pairs
from tests.hcl.verdicts import assert_both_refuse, assert_same_values

VALID = """
    any <- [1, { a = null }]
    list <- [1, "a"]
    map <- { a = 1, b = "x" }
    tuple([]) <- []
    object({}) <- { dropped = 1 }
    object({ a : string, b-c : number, }) <- { a = 1, b-c = "2" }
    object({ null = string, true = bool }) <- { null = 1, true = "true" }
    object({ a = optional(string) }) <- {}
    object({ a = optional(any) }) <- {}
    object({ a = optional(string, 5) }) <- {}
    object({ a = optional(string, "d") }) <- { a = null }
    object({ a = optional(string, "d") }) <- { a = "" }
    object({ a = optional(string, "d") }) <- null
    object({ a = optional(string, null) }) <- {}
    object({ a = optional(number, 1 + 2) }) <- {}
    object({ a = optional(set(string), ["b", "a", "b"]) }) <- {}
    object({ a = optional(object({ b = optional(number, 1) })) }) <- {}
    object({ a = optional(object({ b = optional(number, 1) }), {}) }) <- {}
    object({ a = optional(object({ b = optional(number, 1) }), { b = 2 }) }) <- { a = {} }
    object({ a = optional(list(object({ b = optional(bool, true) })), [{}]) }) <- {}
    object({ a = optional(number, 1), b = string }) <- tomap({ b = "x" })
    object({ a = optional(list(string), []), b = string }) <- tomap({ b = "x" })
    object({ a = optional(list(string)), b = string }) <- tomap({ b = "x" })
    list(object({ a = optional(number, 1) })) <- [{}, { a = 2 }, null]
    list(object({ a = optional(number, 1) })) <- []
    list(object({ a = optional(number) })) <- null
    set(object({ a = optional(number, 1) })) <- [{}, { a = 1 }, { a = 0 }]
    set(object({ a = optional(number, 1) })) <- toset([{ a = null }, { a = 1 }])
    map(object({ a = optional(number, 1) })) <- { x = {}, y = { a = "2", extra = [] } }
    map(object({ a = optional(any) })) <- { x = {}, y = { a = "s" } }
    map(object({ a = optional(any, {}) })) <- { x = {}, y = { a = { k = 1 } } }
    list(object({ a = optional(any, 1) })) <- [{}, { a = "s" }]
    tuple([object({ a = optional(number, 1) }), object({ a = optional(number, 2) })]) <- [{}, {}]
    object({ a = optional(string, "d"), b = string }) <- { b = sensitive("s") }
    object({ a = optional(string, "d") }) <- sensitive({})
    object({ a = optional(string, "d") }) <- { a = sensitive(null) }
    list(object({ a = optional(string, "d") })) <- [sensitive({}), {}]
"""

UNSUITABLE = """
    object({ a = string, b = optional(string) }) <- { b = "x" }
    object({ a = optional(number, 1) }) <- { a = "x" }
    object({ a = optional(number, 1) }) <- []
    list(object({ a = optional(number, 1) })) <- { a = {} }
    map(object({ a = optional(any, []) })) <- { x = {}, y = { a = "s" } }
"""

MALFORMED = """
    text <- null
    "string" <- null
    (string) <- null
    set <- null
    list(list) <- null
    list() <- null
    list(string, number) <- null
    string() <- null
    tuple(string) <- null
    object([string]) <- null
    object({ "a" = string }) <- null
    object({ a = string, a = number }) <- null
    optional(string) <- null
    list(optional(string)) <- null
    object({ a = optional() }) <- null
    object({ a = optional(string, "a", "b") }) <- null
    object({ a = optional(number, "x") }) <- null
    object({ a = optional(string, upper("a")) }) <- null
"""


def test_defaults_and_conversion():
    assert_same_values(pairs(VALID), converted, as_module_call)


def test_unsuitable_values():
    assert_both_refuse(pairs(UNSUITABLE), converted, as_module_call)


def test_malformed_constraints():
    assert_both_refuse(pairs(MALFORMED), converted, as_module_call)
