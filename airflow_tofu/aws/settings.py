"""The settings that say how to reach AWS and as whom, under the names that OpenTofu and Terraform give them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal, TypeVar

from airflow_tofu.arguments import Arguments

T = TypeVar("T")


class Endpoints(Arguments):
    s3: str = ""
    dynamodb: str = ""
    sts: str = ""
    sso: str = ""
    iam: str = ""


class Role(Arguments):
    role_arn: str = ""
    session_name: str = ""
    duration: str = ""
    policy: str = ""
    policy_arns: tuple[str, ...] = ()


class AssumedRole(Role):
    external_id: str = ""
    source_identity: str = ""
    tags: dict[str, str] | None = None
    transitive_tag_keys: tuple[str, ...] = ()


class WebIdentity(Role):
    web_identity_token: str = ""
    web_identity_token_file: str = ""


class AwsSettings(Arguments):
    region: str = ""
    sts_region: str = ""
    endpoints: Endpoints | tuple[Endpoints, ...] = ()
    use_dualstack_endpoint: bool | None = None
    use_fips_endpoint: bool | None = None

    access_key: str = ""
    secret_key: str = ""
    token: str = ""
    profile: str = ""
    shared_config_files: tuple[str, ...] = ()
    shared_credentials_files: tuple[str, ...] = ()
    assume_role: AssumedRole | tuple[AssumedRole, ...] = ()
    assume_role_with_web_identity: WebIdentity | tuple[WebIdentity, ...] = ()
    skip_metadata_api_check: bool = False
    ec2_metadata_service_endpoint: str = ""
    ec2_metadata_service_endpoint_mode: str = ""

    allowed_account_ids: tuple[str, ...] = ()
    forbidden_account_ids: tuple[str, ...] = ()
    skip_credentials_validation: bool = False
    skip_requesting_account_id: bool = False

    http_proxy: str | None = None
    https_proxy: str | None = None
    no_proxy: str = ""
    custom_ca_bundle: str = ""
    insecure: bool = False
    max_retries: int = 5
    retry_mode: Literal["", "standard", "adaptive"] = ""

    def endpoint(self, service: str) -> str | None:
        """None leaves the choice to boto3, which knows `AWS_ENDPOINT_URL` and the profile's endpoints."""
        configured = (getattr(endpoints, service, "") for endpoints in each(self.endpoints))
        name = service.upper()
        url = next(configured, "") or from_environment(f"AWS_ENDPOINT_URL_{name}", f"AWS_{name}_ENDPOINT")
        if not url:
            return None
        return url if "://" in url else f"https://{url}"


def each(blocks: T | tuple[T, ...]) -> tuple[T, ...]:
    """A nested block arrives as an object or as a list of them, depending on who wrote it."""
    return blocks if isinstance(blocks, tuple) else (blocks,)


def from_environment(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def locate(path: str, working_dir: Path) -> Path:
    return working_dir / Path(os.path.expandvars(path)).expanduser()
