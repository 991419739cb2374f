"""Recognises well-known credential files, whose content must not be stored beside the state."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Final

_CREDENTIAL_PATH: Final = re.compile(
    r"""
    (.*/)?(
        \.(gnupg|kube|ssh)/[^/]+ | \.aws/config | \.docker/config\.json
        | \.envrc | \.env([._-][^/]*)? | [^/]*\.env
        | [._]netrc | \.(boto|git-credentials|my\.cnf|npmrc|pgpass|pypirc|s3cfg|terraformrc|vault-token)
        | ([^/]*[._-])?kubeconfig([._-][^/]*)?
        | ([^/]*[._-])?credentials(\.(csv|ini|json|tfrc\.json|toml|txt|ya?ml))?
        | id_(dsa|ecdsa|ed25519|rsa)
        | [^/]*\.(jks|keytab|p12|pfx|ppk)
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CREDENTIAL_CONTENT: Final = re.compile(
    rb"""
    ^[ \t]*-----BEGIN[ A-Z]*\ PRIVATE\ KEY
    | ^[ \t]*aws_secret_access_key[ \t]*=
    | ^current-context: | ^[ \t]*client-key-data: | ^kind:[ \t]*Config[ \t\r]*$
    | "kind"\s*:\s*"Config" | "type"\s*:\s*"(service_account|authorized_user)"
    """,
    re.VERBOSE | re.MULTILINE,
)
"""A private key, an AWS profile, a kubeconfig or a Google Cloud key, whatever the file is named."""
_SCRIPT_SUFFIXES: Final = frozenset({".bash", ".js", ".pl", ".ps1", ".py", ".rb", ".sh"})
_PUBLIC_SUFFIXES: Final = frozenset({".example", ".j2", ".pub", ".sample", ".template", ".tftpl", ".tmpl", ".tpl"})
_HEAD_BYTES: Final = 1 << 14


def is_credential_file(path: Path) -> bool:
    """Return whether the name or the content of `path` marks it as credentials. Scripts and templates never are."""
    if is_script(path) or _PUBLIC_SUFFIXES.intersection(path.suffixes):
        return False
    head = _read_head(path)
    # An archive that contains such a file is a build artifact.
    return bool(_CREDENTIAL_PATH.fullmatch(path.as_posix()) or (b"\0" not in head and _CREDENTIAL_CONTENT.search(head)))


def is_script(path: Path) -> bool:
    return path.suffix in _SCRIPT_SUFFIXES or _read_head(path).startswith(b"#!")


def _read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as content:
            return content.read(_HEAD_BYTES)
    except OSError:
        return b""
