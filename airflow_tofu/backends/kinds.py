"""Which backends there are."""

from airflow_tofu.exceptions import UnsupportedError


def require_supported_backend(kind: str) -> None:
    if kind not in ("local", "s3"):
        raise UnsupportedError(f'The "{kind}" backend is not supported. The state must be in "s3" or "local".')
