"""Where our own files go. It is the same in every backend: one folder, named after the state."""

from airflow_tofu.exceptions import BackendError

FOLDER_SUFFIX = ".airflow-tofu"

LEASE = "runner/lease"
RECORDS = "records"
"""Each has a level of its own: with an empty `workspace_key_prefix` any `<folder>/<key>` counts as a workspace."""


def record_path(name: str) -> str:
    """The place of a record within our folder."""
    if "\0" in name or any(part in ("", ".", "..") for part in name.split("/")):
        raise BackendError(f"{name!r} cannot be the name of a record.")
    return f"{RECORDS}/{name}"
