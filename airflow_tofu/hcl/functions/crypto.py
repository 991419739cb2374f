"""Hashes, UUIDs, bcrypt and RSA."""

import hashlib
import re
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING
from uuid import NAMESPACE_DNS, NAMESPACE_OID, NAMESPACE_URL, NAMESPACE_X500, UUID, uuid5

from airflow_tofu.hcl.functions.builtin import Context, Table
from airflow_tofu.hcl.functions.encoding import from_base64, to_base64
from airflow_tofu.hcl.functions.files import read_bytes
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.unicode import text_of

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from airflow_tofu.values.utf8 import encode_preserved

FUNCTIONS = Table()

_NAMESPACES = {"dns": NAMESPACE_DNS, "url": NAMESPACE_URL, "oid": NAMESPACE_OID, "x500": NAMESPACE_X500}
_DASHED = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_UUID = re.compile(rf"(?:urn:uuid:)?({_DASHED})|[\0-\x7f]({_DASHED})[\0-\x7f]|([0-9a-f]{{32}})", re.I | re.ASCII)
_PEM = re.compile(r"^-----BEGIN ([^\n]*)-----\s.*?^-----END \1-----", re.DOTALL | re.MULTILINE)
_PKCS1_MESSAGE = re.compile(rb"\x00\x02[^\x00]{8,}\x00(.*)", re.DOTALL)


def _define_hash(name: str, algorithm: str, spell: Callable[[bytes], str]) -> None:
    def of_bytes(data: bytes) -> str:
        return spell(hashlib.new(algorithm, data, usedforsecurity=False).digest())

    def of_text(text: str) -> str:
        return of_bytes(encode_preserved(text))

    def of_file(context: Context, path: str) -> str:
        return of_bytes(read_bytes(context, path))

    FUNCTIONS.define(name, of_text)
    FUNCTIONS.define(f"file{name}", of_file)


for _algorithm in ("md5", "sha1", "sha256", "sha512"):
    _define_hash(_algorithm, _algorithm, bytes.hex)
for _algorithm in ("sha256", "sha512"):
    _define_hash(f"base64{_algorithm}", _algorithm, to_base64)


@FUNCTIONS.add
def uuid() -> str:
    # All 128 bits are random: OpenTofu sets no version.
    return str(UUID(bytes=secrets.token_bytes(16)))


@FUNCTIONS.add
def uuidv5(namespace: str, name: str) -> str:
    if match := _UUID.fullmatch(namespace):
        return str(uuid5(UUID(match[1] or match[2] or match[3]), name))
    if namespace not in _NAMESPACES:
        raise CallError("the namespace must be dns, url, oid, x500 or a UUID")
    return str(uuid5(_NAMESPACES[namespace], name))


@FUNCTIONS.add
def bcrypt(password: str, *costs: int) -> str:
    from bcrypt import gensalt, hashpw

    if len(costs) > 1:
        raise CallError("it takes at most two arguments")
    cost = costs[0] if costs and costs[0] >= 4 else 10
    if cost > 31 or len(password.encode()) > 72:
        raise CallError("the cost must be at most 31, and the text at most 72 bytes")
    return hashpw(password.encode(), gensalt(cost, prefix=b"2a")).decode()


def _rsa_key(text: str) -> "RSAPrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_ssh_private_key

    key: object = None
    if block := _PEM.search(text):
        load = load_ssh_private_key if block[1].startswith("OPENSSH") else load_pem_private_key
        try:
            key = load(block[0].encode() + b"\n", None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise CallError("the private key is damaged or needs a passphrase") from None
    if not isinstance(key, RSAPrivateKey):
        raise CallError("the key must be an RSA private key in PEM format")
    return key


@FUNCTIONS.add
def rsadecrypt(ciphertext: str, private_key: str) -> str:
    data = from_base64(ciphertext)
    key = _rsa_key(private_key)
    numbers = key.private_numbers()
    size, encrypted, modulus = (key.key_size + 7) // 8, int.from_bytes(data), numbers.public_numbers.n
    # OpenSSL answers bad padding with made-up bytes, where OpenTofu fails, so the padding is checked here.
    message = _PKCS1_MESSAGE.fullmatch(pow(encrypted, numbers.d, modulus).to_bytes(size))
    if not message or len(data) > size or encrypted >= modulus:
        raise CallError("the key does not decrypt the text")
    return text_of(message[1], "rsadecrypt")
