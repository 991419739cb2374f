"""Seeded random calls. Most arguments suit their function; some are of another type, null or sensitive."""

import base64
import json
import random

# For each function the kinds of its arguments. A kind that ends in * is given any number of times.
_SHAPES = {
    "number": "abs ceil floor signum",
    "number number*": "max min",
    "number number": "log pow",
    "small small*": "range",
    "digits base": "parseint",
    "text": "base64encode base64sha256 base64sha512 chomp lower md5 sha1 sha256 sha512 strrev title trimspace upper"
    " urlencode length",
    "text short": "endswith startswith strcontains trim trimprefix trimsuffix",
    "small text": "indent",
    "text small small": "substr",
    "short text": "split",
    "short texts texts*": "join",
    "texts": "compact sort",
    "layout any": "format formatlist",
    "layout number": "format",
    "layout any*": "format formatlist",
    "pattern text": "regex regexall",
    "text slashed replacement": "replace",
    "text short short": "replace",
    "base64": "base64decode base64gunzip",
    "escaped": "urldecode",
    "text encoding": "textencodebase64",
    "base64 encoding": "textdecodebase64",
    "namespace text": "uuidv5",
    "path": "basename dirname file filebase64 filebase64sha256 filebase64sha512 fileexists filemd5 filesha1 filesha256"
    " filesha512 pathexpand",
    "folder glob": "fileset",
    "template variables": "templatestring",
    "template_path variables": "templatefile",
    "prefix": "cidrnetmask",
    "prefix whole": "cidrhost",
    "prefix bits whole": "cidrsubnet",
    "prefix bits*": "cidrsubnets",
    "prefix address": "cidrcontains",
    "time duration": "timeadd",
    "time time": "timecmp",
    "date_layout time": "formatdate",
    "json": "jsondecode",
    "csv": "csvdecode",
    "yaml": "yamldecode",
    "yaml_scalar": "yamldecode",
    "document": "jsonencode yamlencode yamlencode provider::terraform::encode_expr",
    "mapping": "keys values tomap provider::terraform::encode_tfvars",
    "any": "ephemeralasnull issensitive length nonsensitive sensitive tobool tolist tomap tonumber toset tostring",
    "any any*": "coalesce",
    "same same*": "coalesce",
    "sequence": "distinct flatten one reverse sum tolist toset",
    "numbers": "sum",
    "truths": "alltrue anytrue",
    "sequence small": "chunklist element",
    "sequence small small": "slice",
    "sequence any": "contains index",
    "sequence sequence": "setsubtract zipmap",
    "sequence sequence*": "coalescelist concat setintersection setunion",
    "sequence sequence sequence*": "setproduct",
    "sequence sequence sequence": "matchkeys",
    "mapping key any": "lookup",
    "mapping key": "lookup",
    "mapping*": "merge",
    "lists_by_key": "transpose",
}
CALLS = [(name, shape.split()) for shape, names in _SHAPES.items() for name in names.split()]

# Kinds whose value is one of a few expressions, written here with a space between them.
_EXPRESSIONS = {
    "number": "0 1 2 -1 -7 10 255 0.1 0.5 -2.5 2.675 1e6 1e21 1e-5 123456.789 (1/3) 9007199254740993 -0 1e400",
    "small": "0 0 1 1 2 2 3 5 -1 -2 0.5",
    "whole": "0 1 2 3 7 100 255 256 65535 -1 -2 -300 4294967296 18446744073709551616",
    "bits": "0 1 2 3 4 4 8 8 9 16 32 33 64 -1",
    "base": "2 8 10 16 36 37 62 1",
    "bool": 'true false true false "true"',
    "key": '"a" "b" "c" "1" ""',
    "null": "null null tostring(null) tonumber(null) (true?null:[1]) (true?null:{a=1})",
    "folder": '"tree" "tree" "tree/sub" "./tree/" "tree/sub/.."',
    "template_path": '"templates/value" "templates/greeting"',
    "encoding": '"UTF-8" "UTF-16LE" "utf-16be" "ISO-8859-1" "Windows-1252"',
    "namespace": '"dns" "url" "oid" "x500" "6ba7b810-9dad-11d1-80b4-00c04fd430c8" "6ba7b810"',
}

# Kinds whose value is a string of up to so many pieces, written here with ¦ between them.
_PIECES = {
    "text": (
        6,
        'a¦b¦ab¦B¦1¦ ¦ ¦,¦-¦_¦.¦\n¦\r\n¦\t¦é¦e\u0301¦\u0323¦ß¦İ¦ǆ¦ς¦😀¦\u200d¦🇩¦한¦\xa0¦\u2028¦<¦"¦\\¦/¦$¦%¦\x01',
    ),
    "short": (2, "a¦b¦ ¦,¦é¦\n¦1"),
    "prose": (50, "word¦a¦longer-word¦ ¦ ¦ ¦ ¦ ¦ ¦é¦:¦#¦'"),
    "lines": (8, "a¦b c¦ ¦\n¦\n¦\n¦- ¦#¦é"),
    "digits": (4, "1¦0¦7¦9¦f¦Z¦z¦-¦+¦123456789012"),
    "escaped": (5, "a¦+¦%20¦%C3%A9¦%2f¦%¦%4¦é¦&¦%00"),
    "pattern": (
        4,
        r"a¦b¦.¦.*¦\w+¦\s¦\d¦\pL¦\b¦^¦$¦(a)¦(b|)¦(.)?¦(?P<x>\w)¦(?P<y>.*?)¦[^a]¦[a-é]¦|¦*¦?¦{2}¦(?i)¦(?m)¦(?s)"
        r"¦(?U)¦[[:upper:]]¦\x{e9}¦\z¦\Q.\E¦{,2}¦\p{Latin}¦(¦]¦\-¦\_",
    ),
    "replacement": (3, "x¦$1¦$2¦$0¦${1}¦$x¦${y}¦$$¦$¦{¦}¦ ¦\\1"),
    "path": (4, "tree¦tree/¦tree/a.txt¦tree/binary¦sub¦/¦.¦./¦a.txt¦c.txt¦é"),
    "glob": (4, "*¦*¦**¦**/¦/¦?¦a¦b¦sub¦sub/¦.txt¦.json¦{a,b}¦{sub/,}¦{*.txt,*.json}¦[a-c]¦[^a]¦[!b]¦\\[¦."),
    "template": (3, "x¦ ¦\n¦${value}¦${name}¦${~ value ~}¦$${a}¦${upper(name)}¦%{ for i in items }${i}%{ endfor }"),
    "duration": (3, "1h¦30m¦1.5s¦.25h¦100ms¦999999999ns¦8760h¦-¦+¦0¦1.0000000000000000001m¦7us"),
    "date_layout": (4, "YYYY¦YY¦M¦MM¦MMM¦D¦DD¦EEE¦h¦hh¦H¦AA¦aa¦m¦ss¦Z¦ZZZ¦ZZZZZ¦-¦ ¦:¦'¦''¦'T'¦é"),
    "json": (
        5,
        '[¦]¦[]¦{}¦{"a":¦}¦,¦1¦-0¦0.10¦1E2¦01¦"a"¦"\\u00e9\\n"¦"\\ud83d"¦null¦true¦ ¦\n¦[1,"b"]¦{"a":1,"b":[]}',
    ),
    "csv": (8, 'a¦b¦,¦,¦\n¦\n¦\r\n¦"¦""¦"c,d"¦ ¦\r¦é¦a,b\n'),
    "yaml": (
        7,
        "a: ¦b: ¦\n¦\n¦\n  ¦- ¦[¦]¦{¦}¦, ¦1¦x¦ ¦'y'¦\"z\"¦|\n  ¦>-\n  ¦&n ¦*n¦<<: ¦? ¦:¦ #¦~¦---\n¦...¦\t¦!!str ¦?"
        "¦[a:b]¦{a: 1}¦é¦%",
    ),
    "yaml_scalar": (
        3,
        "0¦1¦7¦9¦-¦+¦.¦_¦e¦E3¦x¦0x¦0o¦0b¦F¦inf¦Inf¦y¦No¦null¦:¦2030-01-02¦T03:04:05¦Z¦ 3:04:05¦!!int ¦!!float ",
    ),
}
_ADDRESSES = "10.0.0.0 10.1.2.3 192.168.255.255 0.0.0.0 255.255.255.255 010.1.1.1 :: fd00:: 2001:db8:0:0:1::1 1.2.3"


def quote(text):
    return json.dumps(text, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._choose = self._random.choice

    def calls(self, count):
        return [self.call(*self._choose(CALLS)) for _ in range(count)]

    def call(self, name, shape):
        kinds = [kind.rstrip("*") for kind in shape for _ in range(self._choose([0, 1, 1, 2]) if "*" in kind else 1)]
        if self._chance(0.01):
            kinds = self._choose([kinds[1:], [*kinds, "any"]])
        same = self._choose(["primitive", "sequence", "mapping"])
        call = f"{name}({', '.join(self.value(same if kind == 'same' else kind) for kind in kinds)})"
        # A plan cannot carry every float64 unchanged, but it can carry its text.
        return f"tostring({call})" if name in ("log", "pow") else call

    def value(self, kind, depth=2):
        if self._chance(0.04):
            kind = self._choose(["null", "any"])
        if kind in _EXPRESSIONS:
            text = self._choose(_EXPRESSIONS[kind].split())
        elif kind in _PIECES:
            text = quote(self._string(kind))
        else:
            text = getattr(self, f"_{kind}")(depth)
        return f"sensitive({text})" if self._chance(0.07) else text

    def _chance(self, probability):
        return self._random.random() < probability

    def _string(self, kind):
        most, pieces = _PIECES[kind]
        return "".join(self._random.choices(pieces.split("¦"), k=self._random.randint(not self._chance(0.2), most)))

    def _primitive(self, depth):
        return self.value(self._choose(["key", "key", "small", "small", "bool"]))

    def _any(self, depth):
        kinds = ["primitive", "primitive", "number", "text", "null"]
        return self.value(self._choose(kinds + ["sequence", "mapping"] * 2 * (depth > 0)), depth)

    def _items(self, depth, kind):
        kind = kind or self._choose(["key", "small", "primitive", "any", *["sequence", "mapping"] * (depth > 1)])
        return [self.value(kind, depth - 1) for _ in range(self._choose([0, 1, 1, 2, 2, 2, 3]))]

    def _sequence(self, depth, kind=None):
        return self._choose(["[%s]", "[%s]", "tolist([%s])", "toset([%s])"]) % ", ".join(self._items(depth, kind))

    def _mapping(self, depth, kind=None):
        names = self._choose([["a", "b", "c"], ["b", "a", "long-name"], ["c", '"1"', '"é x"']])
        pairs = [f"{name} = {item}" for name, item in zip(names, self._items(depth, kind), strict=False)]
        return self._choose(["{ %s }", "{ %s }", "tomap({ %s })"]) % ", ".join(pairs)

    def _texts(self, depth):
        return self._sequence(depth, self._choose(["text", "key"]))

    def _numbers(self, depth):
        return self._sequence(depth, "number")

    def _truths(self, depth):
        return self._sequence(depth, "bool")

    def _lists_by_key(self, depth):
        return self._mapping(depth, "texts")

    def _variables(self, depth):
        return f"{{ value = {self.value('any')}, name = {self.value('key')}, items = {self.value('texts')} }}"

    def _document(self, depth):
        items = [] if depth < 0 or self._chance(0.25) else self._items(depth, "document")
        if not items:
            return self.value(self._choose(["text", "prose", "lines", "any"]), 1)
        if self._chance(0.5):
            return f"[{', '.join(items)}]"
        keys = [self._string(self._choose(["short", "short", "text", "prose"])) for _ in items]
        return "{ " + ", ".join(f"{quote(key)} = {item}" for key, item in zip(keys, items, strict=True)) + " }"

    def _layout(self, depth):
        def verb():
            flags = "".join(self._random.sample("+- #0", self._choose([0, 0, 1, 1, 2])))
            width, precision = self._choose(["", "", "1", "7", "12"]), self._choose(["", "", "", ".0", ".1", ".4"])
            return f"%{flags}{width}{precision}{self._choose(['', '', '', '[1]'])}{self._choose('vvvssqtdxXobeEfgG')}"

        return quote("é%%".join(verb() for _ in range(self._choose([1, 1, 1, 1, 2]))))

    def _slashed(self, depth):
        return quote(f"/{self._string('pattern')}/")

    def _base64(self, depth):
        text = base64.b64encode(self._string("text").encode(self._choose(["utf-8", "utf-8", "utf-16le"]))).decode()
        return quote(self._choose([text, text, text, text + "\n", text[:-1], " " + text]))

    def _address(self, depth):
        return self._prefix(depth) if self._chance(0.5) else quote(self._choose(_ADDRESSES.split()))

    def _prefix(self, depth):
        return quote(
            f"{self._choose(_ADDRESSES.split())}/{self._choose([0, 1, 8, 8, 16, 16, 23, 24, 31, 32, 56, 64, 127])}"
        )

    def _time(self, depth):
        day = self._choose(["2030-01-31", "2028-02-29", "1969-12-31", "0001-01-01", "9999-12-31", "2030-06-31"])
        clock = self._choose(["00:00:00", "12:30:05", "23:59:59.999", "13:01:02.5", "09:00:00", "1:02:03", "24:00:00"])
        return quote(f"{day}T{clock}{self._choose(['Z', 'Z', 'Z', '+00:00', '-08:00', '+05:45', '-00:01', 'z'])}")
