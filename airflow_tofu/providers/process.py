"""A plugin's process: starting it, the handshake, and ending it."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Final, NamedTuple
from urllib.parse import quote

import grpc

from airflow_tofu.janitor import Janitor
from airflow_tofu.providers.base import BrokenPluginError, only_computes
from airflow_tofu.providers.packages import MissingProviderError, Package

_COOKIE: Final = {"TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"}
_LOG_SETTINGS: Final = ("TF_LOG", "TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_PROVIDER")
_RARE_COLLECTION: Final = {"GOGC": "400"}
"""Go's default has a provider with a small heap spend a third of its time collecting garbage."""
_START_SECONDS: Final = 60
_EXIT_SECONDS: Final = 2
_LONGEST_SOCKET_PARENT: Final = 60
_LONGEST_REMARK: Final = 50
"""Old plugins put a short text where the handshake has the certificate."""
_CHANNEL_OPTIONS: Final = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
)


_running_groups: set[int] = set()
_is_aborted = threading.Event()


def kill_plugins() -> None:
    """Kill every plugin of this process, which fails the calls in flight, and refuse to start more. Thread-safe."""
    _is_aborted.set()
    for group in list(_running_groups):
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


class Endpoint(NamedTuple):
    protocol: int
    target: str
    certificate: bytes | None = None
    """In PEM, from a plugin that serves TLS although it was not asked to."""

    def connect(self, api: ModuleType) -> Any:
        """A channel of `grpc` or of `grpc.aio`."""
        if self.certificate is None:
            return api.insecure_channel(self.target, _CHANNEL_OPTIONS)
        options = (*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", "localhost"))
        return api.secure_channel(self.target, grpc.ssl_channel_credentials(self.certificate), options)


class PluginProcess:
    """Starts at once and gets ready in the background, which takes a large provider most of a second."""

    def __init__(self, package: Package, working_dir: Path) -> None:
        if _is_aborted.is_set():
            raise BrokenPluginError(f"The provider {package.source} was not started, because the run was interrupted.")
        self.source = package.source
        # gRPC cannot do the mutual TLS of Go's plugins, so the folder's mode is what keeps other users from the socket.
        self._folder = tempfile.TemporaryDirectory(prefix="tofu-", dir=_socket_parent())
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        name = package.source.rpartition("/")[2].upper().replace("-", "_")
        # Left on, these logs hold the bodies of requests, secrets included.
        quiet = dict.fromkeys([*_LOG_SETTINGS, f"TF_LOG_PROVIDER_{name}"], "off")
        settings = {"PLUGIN_PROTOCOL_VERSIONS": "5,6", "PLUGIN_UNIX_SOCKET_DIR": self._folder.name}
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(("TF_LOG", "PLUGIN_"))}
        defaults = _RARE_COLLECTION if only_computes(package.source) else {}
        try:
            self._process = subprocess.Popen(
                [package.executable],
                cwd=working_dir,
                env=defaults | inherited | _COOKIE | quiet | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,  # A signal to our process group would orphan the objects being created.
            )
        except OSError as error:
            self._release()
            raise MissingProviderError(f"The provider {package.executable} cannot be run: {error.strerror}.") from None
        _running_groups.add(self._process.pid)
        self._janitor = Janitor(folder=Path(self._folder.name), process_group=self._process.pid)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @cached_property
    def endpoint(self) -> Endpoint:
        """Blocks until the plugin listens."""
        output = self._process.stdout
        assert output is not None
        waiting = select.poll()
        waiting.register(output)
        handshake = output.readline() if waiting.poll(_START_SECONDS * 1000) else b""
        threading.Thread(target=_discard, args=(os.dup(output.fileno()),), name="plugin output", daemon=True).start()
        match handshake.decode(errors="replace").strip().split("|"):
            case ["1", "5" | "6" as protocol, "unix" | "tcp" as network, address, "grpc", *rest]:
                target = f"unix:{quote(address)}" if network == "unix" else address
                return Endpoint(int(protocol), target, _certificate(rest[0]) if rest else None)
        raise self.broken("did not start")

    def broken(self, what: str) -> BrokenPluginError:
        """The error to raise, with the start of the plugin's panic if it left one."""
        size = os.fstat(self._errors.fileno()).st_size
        log = os.pread(self._errors.fileno(), 1 << 20, max(0, size - (1 << 20))).decode(errors="replace")
        panic = [line for line in log.splitlines() if line.startswith(("panic:", "fatal error:"))]
        return BrokenPluginError(" ".join([f"The provider {self.source} {what}.", *panic[:1]]))

    def end(self, *, was_asked_to_exit: bool = False) -> None:
        if was_asked_to_exit:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)
        _running_groups.discard(self._process.pid)
        self._process.kill()
        self._janitor.dismiss()
        with self._process:
            self._release()

    def _release(self) -> None:
        self._errors.close()
        self._folder.cleanup()


def _socket_parent() -> str:
    """A socket's path has a limit in bytes, and the handshake has no way to spell a `|`."""
    parent = tempfile.gettempdir()
    return parent if len(os.fsencode(parent)) < _LONGEST_SOCKET_PARENT and "|" not in parent else "/tmp"


def _certificate(field: str) -> bytes | None:
    """The handshake has it as DER, in base64 without padding."""
    if len(field) <= _LONGEST_REMARK:
        return None
    return f"-----BEGIN CERTIFICATE-----\n{field}{'=' * (-len(field) % 4)}\n-----END CERTIFICATE-----\n".encode()


def _discard(descriptor: int) -> None:
    """A plugin would block once the pipe is full. What it prints may hold secrets."""
    with open(descriptor, "rb", buffering=0) as pipe:
        while pipe.read(1 << 16):
            pass
