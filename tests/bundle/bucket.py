"""Searches everything that is stored beside a state."""

import base64
import hashlib
import io
import re
import zipfile


def find_in_bucket(workspace, secrets):
    """Return those of `secrets` whose text or plain SHA-256 is in any object, with archives and Base64 decoded."""
    stored = b"".join(unzip_recursively(workspace.stored(key)) for key in workspace.stored_keys())
    # The journal's recorded values are Base64 strings in JSON.
    encoded = re.findall(rb'"((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)"', stored)
    stored += b"".join(map(base64.b64decode, encoded))
    return [
        secret
        for secret in secrets
        if secret.encode() in stored or hashlib.sha256(secret.encode()).hexdigest().encode() in stored
    ]


def unzip_recursively(content):
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"".join(unzip_recursively(archive.read(name)) for name in archive.namelist())
