"""Pinned conda-forge builds of OpenTofu, Terraform, MinIO and the providers, installed under the checkout's .tools/.

`python -m tests.support.toolchain` installs everything. So does the first call of any function here.
"""

import asyncio
import fcntl
import functools
import hashlib
import os
import shlex
import shutil
import socket
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"

# Our name for it: the package, its version and the program inside.
PROGRAMS = {
    "tofu": ("opentofu", "1.11.5", "tofu"),
    "tofu-1.9": ("opentofu", "1.9.1", "tofu"),
    "terraform-1.9": ("terraform", "1.9.1", "terraform"),
    "terraform-1.15": ("terraform", "1.15.5", "terraform"),
    "minio": ("minio-server", "2025.01.20.14.49.07", "minio"),
    "postgres": ("postgresql", "18.6", "postgres"),
    "redis": ("redis-server", "8.8.0", "redis-server"),
}

# All are mirrored as hashicorp/NAME, so none needs a `required_providers` entry. Only restapi speaks protocol 6.
PROVIDERS = {
    "archive": "2.8.0",
    "aws": "6.46.0",
    "cloudinit": "2.4.0",
    "external": "2.4.0",
    "http": "3.6.0",
    "local": "2.9.0",
    "null": "3.3.0",
    "random": "3.9.0",
    "restapi": "3.0.0",
    "time": "0.14.0",
    "tls": "4.3.0",
}

ACCESS_KEY = "made-up-access-key"
SECRET_KEY = "made-up-secret-key"
REGION = "us-east-1"

_REGISTRIES = ("registry.opentofu.org", "registry.terraform.io")
_INHERITED = ("HOME", "LANG", "LOGNAME", "TF_DISABLE_PLUGIN_TLS", "TMPDIR", "USER")


def tofu() -> Path:
    return binary("tofu")


def minio() -> Path:
    return binary("minio")


def binary(name: str) -> Path:
    """The program that `PROGRAMS` knows by this name."""
    package, version, program = PROGRAMS[name]
    install()
    return _prefix(package, version) / "bin" / program


def provider(name: str) -> Path:
    """The plugin binary of one of the `PROVIDERS`."""
    install()
    return _plugin(name)


def install_again(name: str, prefix: Path) -> Path:
    """From the package cache, for a user who may not be let into the checkout. Returns the folder of its programs."""
    import rattler

    records = [rattler.PrefixRecord.from_path(file) for file in binary(name).parents[1].glob("conda-meta/*.json")]
    asyncio.run(rattler.install(records, prefix, cache_dir=TOOLS / "cache" / "packages", show_progress=False))
    return prefix / "bin"


def environment(*, hash_aws: bool = False) -> dict[str, str]:
    """A complete environment in which `tofu`, the providers and boto3 reach nothing but loopback.

    `tofu` hashes every provider at every command, and aws is 1.3 GB. So the mirror holds a two-line launcher of the
    real aws plugin, and the lock file gets the hash of that. Benchmarks pass `hash_aws` to pay what users pay.
    """
    nowhere = f"http://127.0.0.1:{_refusing_socket().getsockname()[1]}"
    first_on_path = [str(tofu().parent), str(Path(sys.executable).parent)]
    path = dict.fromkeys([*first_on_path, *os.get_exec_path()])
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": os.pathsep.join(path),
        "TF_CLI_CONFIG_FILE": str(_mirror(hash_aws=hash_aws) / "cli.tfrc"),
        "TF_IN_AUTOMATION": "1",
        "TF_INPUT": "0",
        "CHECKPOINT_DISABLE": "1",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": nowhere,
        "HTTP_PROXY": nowhere,
        "HTTPS_PROXY": nowhere,
        "NO_PROXY": "127.0.0.1,localhost",
    }


@functools.cache
def install() -> None:
    """Installs whatever is missing. Concurrent callers wait for the first."""
    TOOLS.mkdir(exist_ok=True)
    packages = [(package, version) for package, version, _ in PROGRAMS.values()]
    packages += [(f"terraform-provider-{name}", version) for name, version in PROVIDERS.items()]
    with (TOOLS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for package, version in packages:
            installed = _prefix(package, version) / ".installed"
            if not installed.exists():
                print(f"Installing {package} {version}", file=sys.stderr)
                asyncio.run(_install_package(package, version))
                installed.touch()
        for hash_aws in (False, True):
            _build_mirror(hash_aws=hash_aws)


async def _install_package(package: str, version: str) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=TOOLS / "cache" / "index")
    records = await rattler.solve(
        ["conda-forge"], [f"{package}=={version}"], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(
        records, _prefix(package, version), cache_dir=TOOLS / "cache" / "packages", show_progress=False
    )


def _build_mirror(*, hash_aws: bool) -> None:
    """Lays the providers out unpacked, which makes `init` link to them instead of copying."""
    mirror = _mirror(hash_aws=hash_aws)
    configuration = mirror / "cli.tfrc"
    if configuration.exists():
        return
    shutil.rmtree(mirror, ignore_errors=True)
    for name, version in PROVIDERS.items():
        plugin = _plugin(name)
        for registry in _REGISTRIES:
            entry = mirror / registry / "hashicorp" / name / version / plugin.parent.name / plugin.name
            entry.parent.mkdir(parents=True)
            if name == "aws" and not hash_aws:
                entry.write_text(f'#!/bin/sh\nexec {shlex.quote(str(plugin))} "$@"\n')
                entry.chmod(0o755)
            else:
                entry.hardlink_to(plugin)
    configuration.write_text(f'provider_installation {{\n  filesystem_mirror {{\n    path = "{mirror}"\n  }}\n}}\n')


def _prefix(package: str, version: str) -> Path:
    return TOOLS / f"{package}-{version}"


def _plugin(name: str) -> Path:
    package = f"terraform-provider-{name}"
    (plugin,) = _prefix(package, PROVIDERS[name]).glob(f"plugins/*/*/{name}/*/*/{package}*")
    return plugin


def _mirror(*, hash_aws: bool) -> Path:
    # Named after all that goes into it, so that a new pin or a moved checkout gets a new mirror.
    digest = hashlib.sha256(repr((TOOLS, PROVIDERS, hash_aws)).encode()).hexdigest()
    return TOOLS / f"mirror-{digest[:8]}"


@functools.cache
def _refusing_socket() -> socket.socket:
    """Bound but not listening: a port that is ours, and on which a stray request fails at once."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


if __name__ == "__main__":
    install()
