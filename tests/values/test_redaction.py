"""The search for secrets in text, and the rules that keep ordinary values visible."""

import base64
import gzip
import html
import json
import random
import textwrap
from urllib.parse import quote, quote_plus

import pytest

from airflow_tofu.engine.environment import find_credentials
from airflow_tofu.values.pattern_set import PatternSet
from airflow_tofu.values.secret_rating import Confidence
from airflow_tofu.values.secrets import HIDDEN, Secrets

SECRET = 'p<&>"w0rd\\ é+😀/x'


def create_secrets(data, name="", **options):
    secrets = Secrets()
    secrets.register(data, name, **options)
    return secrets


def encode_base64(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


ENCODINGS = {
    "plain": str,
    "json": lambda text: json.dumps(text)[1:-1],
    "go json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("<", "\\u003c"),
    "nested json": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "query": quote_plus,
    "path": lambda text: quote(text, safe="+"),
    "html": html.escape,
    "wrapped": lambda text: text.replace(" ", "\n    "),
    "hex": lambda text: text.encode().hex(),
    "base64": encode_base64,
    "basic authentication": lambda text: encode_base64(f"user:{text}"),
    "url-safe base64 after a prefix": lambda text: "id-" + base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "mime": lambda text: "\n".join(textwrap.wrap(encode_base64("x" * 50 + text), 76)),
    "json in base64 in base64": lambda text: encode_base64(encode_base64(json.dumps({"a": text}))),
    "gzip": lambda text: encode_base64(gzip.compress(f"header\n{text}\n".encode())),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_encoded_secret_is_redacted_and_its_context_is_kept(encode):
    secrets, context = create_secrets(SECRET), "a\\tb  %20 &amp;"
    assert secrets.redact(f"{context} [{encode(SECRET)}] {context}") == f"{context} [{HIDDEN}] {context}"
    assert secrets.redact(encode("another value")) == encode("another value")


def test_pattern_set_agrees_with_naive_search():
    generator = random.Random(0)
    for _ in range(200):
        texts = ["".join(generator.choices("ab", k=generator.randint(1, 12))) for _ in range(20)]
        patterns, text = PatternSet(), "".join(generator.choices("ab", k=60))
        for pattern in set(texts):
            patterns.add_pattern(pattern)
        actual = sorted(patterns.find_matches(text, lambda _index, pattern: len(pattern) % 3 != 0))
        expected = sorted((i, p) for i in range(60) for p in texts if text.startswith(p, i) and len(p) % 3)
        assert dict(actual) == dict(expected)


def test_long_and_overlapping_secrets_are_redacted_whole():
    long_secret = random.Random(0).randbytes(5000).hex()
    secrets = create_secrets([long_secret, "abc-12345", "12345-xyz"])
    assert secrets.redact(f"<{long_secret}> abc-12345-xyz") == f"<{HIDDEN}> {HIDDEN}"


def test_short_secret_is_redacted_only_as_whole_word():
    assert create_secrets("x7q", "key").redact("x7q, ax7q") == f"{HIDDEN}, ax7q"


def test_parts_of_a_sensitive_document_are_redacted():
    documents = [
        json.dumps({"host": "db-17.corp.test", "password": "json-Pw-1"}),
        "first line of it\ntoken: line-Pw-2\n",
        "postgres://app:url-Pw-3@host/db",
    ]
    secrets = create_secrets(documents)
    for part in ("json-Pw-1", "line-Pw-2", "url-Pw-3"):
        assert secrets.find_secrets(part, Confidence.MEDIUM)
    for part in ("db-17.corp.test", "first line of it"):
        assert secrets.redact(part) == HIDDEN
        assert not secrets.find_secrets(part, Confidence.MEDIUM)


@pytest.mark.parametrize("ordinary", [1, "1", "true", 5432, "prod", "admin", "enabled", "purple", "eu-west-1", ""])
def test_ordinary_value_withholds_no_output(ordinary):
    secrets = create_secrets({"setting": ordinary}, "credentials", is_declared=True)
    secrets.register(ordinary, "value")
    assert not secrets.find_secrets(f"{ordinary} and {ordinary}-vpc", Confidence.MEDIUM)


def test_common_elements_of_a_sensitive_object_stay_in_messages():
    secrets = create_secrets({"count": 1, "on": "true", "stage": "prod"}, is_declared=True)
    assert secrets.redact("exit status 1 in prod: true") == "exit status 1 in prod: true"


@pytest.mark.parametrize(("data", "name"), [({"password": "admin"}, "db"), ("4711", "pin"), ("sesame", "word")])
def test_weak_secret_withholds_an_output_if_its_name_or_variable_declares_it(data, name):
    assert create_secrets(data, name, is_declared=True).find_secrets("admin 4711 sesame", Confidence.HIGH)


def test_hidden_list_ignores_whitespace():
    environment = {"AIRFLOW_TOFU_HIDDEN": " A, B ,\tC,", "A": "a", "B": "b", "C": "c", "D": "d"}
    assert find_credentials(environment) == {"A": "a", "B": "b", "C": "c"}
