"""The credentials in an environment. Providers and commands may echo them."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from typing import Final

HIDDEN: Final = "AIRFLOW_TOFU_HIDDEN"
"""Lists more variables to hide, with commas between."""
_SECRET_NAME: Final = re.compile(
    r"SECRET|PASSW|PASSPHRASE|TOKEN|BEARER|CREDENTIAL|KEY(_|$)|_(PASS|PAT|PWD)$", re.IGNORECASE
)
_ONLY_POINTS_AT_ONE: Final = ("_FILE", "_PATH", "_DIR", "_URL", "_URI")
_IDENTIFIER_NAME: Final = re.compile(r"(_ARN|_NAME|_ALIAS|_PREFIX|KEY_PAIR|KMS_KEY(_ID)?|PUBLIC_KEY)$", re.IGNORECASE)
"""Such a variable identifies a key or a secret, and does not hold one."""
_SHORTEST: Final = 8
"""Anything shorter is more likely a setting, such as `true`."""


def find_credentials(environment: Mapping[str, str]) -> dict[str, str]:
    listed = {name.strip() for name in environment.get(HIDDEN, "").split(",")}
    return {
        name: text
        for name, text in environment.items()
        if name in listed or (len(text) >= _SHORTEST and _is_credential_name(name))
    }


def _is_credential_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not (name.endswith(_ONLY_POINTS_AT_ONE) or _IDENTIFIER_NAME.search(name))


def credentials_mark(environment: Mapping[str, str]) -> int:
    """Tells whether two hosts have the same ones, and is far too short to tell what they are."""
    return zlib.crc32(repr(sorted(find_credentials(environment).values())).encode()) & 0xFFFF
