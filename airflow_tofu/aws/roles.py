"""Credentials from STS that renew themselves, since a run can outlast a role's session."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botocore.credentials import RefreshableCredentials

from airflow_tofu.aws.failures import explaining
from airflow_tofu.aws.settings import AssumedRole, Role, WebIdentity, from_environment, locate
from airflow_tofu.exceptions import BackendError, ConfigurationError

if TYPE_CHECKING:
    from mypy_boto3_sts import STSClient
    from mypy_boto3_sts.type_defs import CredentialsTypeDef

_DEFAULT_SECONDS = 900  # What OpenTofu asks for. Left to itself, STS would grant an hour.
_UNIT_SECONDS = {"h": 3600, "ms": 1e-3, "m": 60, "s": 1, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_DURATION_PART = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNIT_SECONDS)})")


def assume_role(sts: STSClient, role: AssumedRole) -> RefreshableCredentials:
    request = _request(
        role,
        role.role_arn,
        role.session_name,
        ExternalId=role.external_id,
        SourceIdentity=role.source_identity,
        Tags=[{"Key": key, "Value": value} for key, value in (role.tags or {}).items()],
        TransitiveTagKeys=role.transitive_tag_keys,
    )
    request.setdefault("DurationSeconds", _DEFAULT_SECONDS)
    return _renewing(role.role_arn, lambda: sts.assume_role(**request)["Credentials"])


def assume_role_with_web_identity(sts: STSClient, role: WebIdentity, working_dir: Path) -> RefreshableCredentials:
    arn = role.role_arn or from_environment("AWS_ROLE_ARN")
    request = _request(role, arn, role.session_name or from_environment("AWS_ROLE_SESSION_NAME"))

    def fetch() -> CredentialsTypeDef:
        # The token is read each time because whoever issues it rotates the file.
        return sts.assume_role_with_web_identity(WebIdentityToken=_token(role, working_dir), **request)["Credentials"]

    return _renewing(arn, fetch)


def _token(role: WebIdentity, working_dir: Path) -> str:
    if token := role.web_identity_token or from_environment("AWS_WEB_IDENTITY_TOKEN"):
        return token
    file = role.web_identity_token_file or from_environment("AWS_WEB_IDENTITY_TOKEN_FILE")
    if not file:
        raise ConfigurationError('"assume_role_with_web_identity" needs a token or a token file.')
    try:
        return locate(file, working_dir).read_text().strip()
    except OSError as error:
        raise BackendError(f"Cannot read the web identity token in {error.filename}: {error.strerror}.") from None


def _request(role: Role, arn: str, session_name: str, **more: Any) -> dict[str, Any]:
    request = {
        "RoleArn": arn,
        "RoleSessionName": session_name or f"airflow-tofu-{time.time_ns()}",
        "DurationSeconds": _seconds(role.duration),
        "Policy": role.policy.strip(),
        "PolicyArns": [{"arn": policy} for policy in role.policy_arns],
        **more,
    }
    return {name: value for name, value in request.items() if value}


def _seconds(duration: str) -> int:
    if _DURATION_PART.sub("", duration):
        raise ConfigurationError(f'The role\'s duration "{duration}" is not of the form "1h30m".')
    return round(sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _DURATION_PART.findall(duration)))


def _renewing(arn: str, fetch: Callable[[], CredentialsTypeDef]) -> RefreshableCredentials:
    def renew() -> dict[str, str]:
        with explaining(f"assume the role {arn}"):
            issued = fetch()
        return {
            "access_key": issued["AccessKeyId"],
            "secret_key": issued["SecretAccessKey"],
            "token": issued["SessionToken"],
            "expiry_time": issued["Expiration"].isoformat(),
        }

    # boto3's own margin of 15 minutes would renew the shortest sessions before every request.
    return RefreshableCredentials.create_from_metadata(
        renew(), renew, "assume-role", advisory_timeout=300, mandatory_timeout=60
    )
