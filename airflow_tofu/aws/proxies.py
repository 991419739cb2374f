"""Chooses proxies by Go's rules. boto3 would send loopback traffic to a proxy, and has no `no_proxy` setting."""

from __future__ import annotations

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from airflow_tofu.aws.settings import AwsSettings, from_environment


def configured_proxies(settings: AwsSettings) -> dict[str, str]:
    proxies = {}
    for scheme, proxy in (("http", settings.http_proxy), ("https", settings.https_proxy)):
        if proxy is None:
            proxy = from_environment(f"{scheme.upper()}_PROXY", f"{scheme}_proxy")
        if proxy:
            proxies[scheme] = proxy
    return proxies


def is_reached_directly(url: str, settings: AwsSettings) -> bool:
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    exceptions = (settings.no_proxy or from_environment("NO_PROXY", "no_proxy")).lower().split(",")
    return host == "localhost" or any(
        _covers(pattern.strip().removesuffix(f":{port}"), host) for pattern in ("127.0.0.0/8", "::1", *exceptions)
    )


def _covers(pattern: str, host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(pattern.strip("[]"), strict=False)
    if pattern.startswith((".", "*.")):
        return host.endswith(pattern.removeprefix("*"))
    return pattern in ("*", host) or host.endswith(f".{pattern}")
