"""The arguments of `backend "s3"`."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any

from airflow_tofu.arguments import read_arguments
from airflow_tofu.aws.settings import AwsSettings


class S3Settings(AwsSettings, kw_only=True):
    bucket: str
    key: str
    workspace_key_prefix: str = "env:"
    use_lockfile: bool = False
    dynamodb_table: str = ""

    encrypt: bool = False
    kms_key_id: str = ""
    sse_customer_key: str = ""
    acl: str = ""
    state_tags: dict[str, str] | None = None
    lock_tags: dict[str, str] | None = None

    use_path_style: bool = False
    skip_s3_checksum: bool = False
    skip_region_validation: bool = False

    def state_key(self, workspace: str) -> str:
        if workspace == "default":
            return self.key
        return posixpath.normpath(posixpath.join(self.workspace_key_prefix, workspace, self.key))


# For each nested block: its arguments that used to be written at the top level, by their old names.
_MOVED = {
    "endpoints": {"endpoint": "s3", "dynamodb_endpoint": "dynamodb", "iam_endpoint": "iam", "sts_endpoint": "sts"},
    "assume_role": {
        "role_arn": "role_arn",
        "session_name": "session_name",
        "external_id": "external_id",
        "assume_role_duration_seconds": "duration",
        "assume_role_policy": "policy",
        "assume_role_policy_arns": "policy_arns",
        "assume_role_tags": "tags",
        "assume_role_transitive_tag_keys": "transitive_tag_keys",
    },
}


def read_s3_settings(given: Mapping[str, Any]) -> S3Settings:
    """Accepts the deprecated spellings too."""
    settings = {name: value for name, value in given.items() if value is not None}
    if "force_path_style" in settings:
        settings.setdefault("use_path_style", settings.pop("force_path_style"))
    if file := settings.pop("shared_credentials_file", None):
        settings.setdefault("shared_credentials_files", [file])
    if "assume_role_duration_seconds" in settings:
        settings["assume_role_duration_seconds"] = f"{settings['assume_role_duration_seconds']}s"
    for block, names in _MOVED.items():
        if moved := {new: settings.pop(old) for old, new in names.items() if old in settings}:
            nested = settings.get(block) or {}
            nested = nested[0] if isinstance(nested, list) else nested
            settings[block] = moved | {name: value for name, value in nested.items() if value is not None}
    return read_arguments(settings, S3Settings, "The s3 backend")
