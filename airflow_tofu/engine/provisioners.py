"""The `local-exec` provisioner."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
from asyncio.subprocess import Process
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import closing, suppress
from typing import Any, BinaryIO, Final, TypeAlias

from airflow_tofu.config.decode import decode_body
from airflow_tofu.config.model import Provisioner
from airflow_tofu.engine.attempt import Attempt
from airflow_tofu.engine.reports import Event
from airflow_tofu.engine.settings import INTERRUPT_GRACE_SECONDS
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import TofuError
from airflow_tofu.hcl.scopes import Scope
from airflow_tofu.hcl.source import HclError, UnsupportedHclError
from airflow_tofu.janitor import Janitor
from airflow_tofu.values.decodings import is_wrapped_line
from airflow_tofu.values.json_codec import to_python
from airflow_tofu.values.paths import all_marks
from airflow_tofu.values.schema import Attribute, Schema
from airflow_tofu.values.types import BOOL, STRING, ListType, MapType

_SCHEMA: Final = Schema(
    {
        "command": Attribute(STRING),
        "environment": Attribute(MapType(STRING), optional=True),
        "interpreter": Attribute(ListType(STRING), optional=True),
        "quiet": Attribute(BOOL, optional=True),
        "working_dir": Attribute(STRING, optional=True),
    }
)
_LINES_IN_AN_ERROR: Final = 20
_LONGEST_LINE: Final = 1 << 20
_MAX_WRAPPED_LINES: Final = 1 << 14
_WRAPPED_LINE_TIMEOUT_SECONDS: Final = 1
_INTERRUPT_POLL_SECONDS: Final = 0.1

_Emitter: TypeAlias = Callable[[str], Sequence[str]]
"""Redacts a text, emits its lines and returns them."""


class ProvisionerError(TofuError):
    """A provisioner's command failed."""

    retryable = True


class ProvisionerKilledError(TofuError):
    """A provisioner's command ignored an interrupt and was killed, so its effect is in doubt."""


def refuse_unsupported(provisioners: Sequence[Provisioner]) -> None:
    for provisioner in provisioners:
        if provisioner.type != "local-exec":
            message = f'The "{provisioner.type}" provisioner is not supported. Only "local-exec" is.'
            raise UnsupportedHclError(message, provisioner.location)


async def provision(work: Workshop, attempt: Attempt, provisioners: Sequence[Provisioner], scope: Scope) -> None:
    attempt.announce("provision")
    await attempt.clear_to_call()
    is_killed = False
    try:
        for provisioner in provisioners:
            if work.is_interrupted:
                raise ProvisionerError(f"{provisioner.location}: The run was interrupted before this provisioner.")
            config = work.secrets.learn(decode_body(provisioner.arguments, _SCHEMA, scope))
            is_secret = bool(all_marks(config))

            def show(text: str, is_secret: bool = is_secret) -> list[str]:
                lines = [] if is_secret else work.secrets.redact(text).split("\n")
                for line in lines:
                    work.on_event(Event(attempt.step.id, "output", line))
                return lines

            if is_secret:
                work.tell(Event(attempt.step.id, "output", "The provisioner has a secret, so its output is not shown."))
            status, last_lines = await _run(work, provisioner, to_python(config), show)
            if status and (work.is_interrupted or not provisioner.continues_on_failure):
                output = "" if is_secret else "".join(f"\n{line}" for line in last_lines)
                raise ProvisionerError(f"{provisioner.location}: The local-exec provisioner {status}.{output}")
    except ProvisionerKilledError:
        is_killed = True
        raise
    finally:
        if not is_killed:
            attempt.answered()


async def _run(
    work: Workshop, provisioner: Provisioner, config: dict[str, Any], show: _Emitter
) -> tuple[str, Sequence[str]]:
    """What went wrong, if anything did, and the end of the output."""
    if config["command"] is None:
        raise HclError("The provisioner's command is null.", provisioner.location)
    if not config["command"]:
        return "has an empty command", ()
    interpreter = [part for part in config["interpreter"] or ("/bin/sh", "-c") if part is not None]
    variables = {name: text for name, text in (config["environment"] or {}).items() if text is not None}
    if not config["quiet"]:
        show(f"Executing: {[*interpreter, config['command']]}")
    arguments = [*interpreter, config["command"]]
    # As in `tofu`, the provisioner's own PATH applies to the command and not to finding its interpreter.
    executable = arguments[0] if "/" in arguments[0] else shutil.which(arguments[0])
    if executable is None:
        return "could not start", [f"{arguments[0]} is not on PATH."]
    # With a pipe of asyncio's own, waiting for the command would include any daemon that inherits its output.
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb", buffering=0) as output:
        try:
            process = await asyncio.create_subprocess_exec(
                *arguments,
                executable=executable,
                cwd=work.loaded.working_dir / (config["working_dir"] or ""),
                env=os.environ | variables,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=write_descriptor,
                stderr=write_descriptor,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return "could not start", [str(error)]
        finally:
            os.close(write_descriptor)
        # Left running after our death, it could overlap with its own retry.
        janitor = Janitor(process_group=process.pid)
        completion = asyncio.create_task(_collect_output(process, output, show))
        is_complete = await _wait_unless_interrupted(work, process, completion)
        janitor.dismiss()
    if not is_complete:
        raise ProvisionerKilledError(f"{provisioner.location}: The provisioner ignored SIGINT and was killed.")
    return (f"exited with status {process.returncode}" if process.returncode else ""), completion.result()


async def _collect_output(process: Process, output: BinaryIO, show: _Emitter) -> Sequence[str]:
    """Show each line of `output`, and return the last ones once it is closed and `process` has exited."""
    reader, last_lines = asyncio.StreamReader(), deque[str](maxlen=_LINES_IN_AN_ERROR)
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), output)
    with closing(transport):
        async for message in _iter_messages(reader):
            last_lines.extend(show(message))
    await process.wait()
    return last_lines


async def _wait_unless_interrupted(work: Workshop, process: Process, completion: asyncio.Task[Any]) -> bool:
    """Wait for `completion`. Return False if the run was interrupted and `process` had to be killed."""
    while not completion.done() and not work.is_interrupted:
        await asyncio.wait([completion], timeout=_INTERRUPT_POLL_SECONDS)
    if not completion.done():
        _signal_group(process, signal.SIGINT)
        await asyncio.wait([completion], timeout=INTERRUPT_GRACE_SECONDS)
    if completion.done():
        return True
    _signal_group(process, signal.SIGKILL)
    completion.cancel()
    await asyncio.gather(completion, process.wait(), return_exceptions=True)
    return False


def _signal_group(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


async def _iter_messages(output: asyncio.StreamReader) -> AsyncIterator[str]:
    """Yield each line of `output`, of any length. Lines of wrapped Base64 stay together, to be redacted as a whole."""
    partial_line, wrapped_lines = b"", list[str]()
    while True:
        try:
            async with asyncio.timeout(_WRAPPED_LINE_TIMEOUT_SECONDS if wrapped_lines else None):
                chunk = await output.read(1 << 16)
        except TimeoutError:
            chunk = None
        *lines, partial_line = (partial_line + (chunk or b"")).split(b"\n")
        if len(partial_line) > _LONGEST_LINE or (partial_line and chunk == b""):
            lines, partial_line = [*lines, partial_line], b""
        for line in lines:
            wrapped_lines.append(line.decode(errors="replace").rstrip("\r"))
            if not is_wrapped_line(wrapped_lines[-1]) or len(wrapped_lines) == _MAX_WRAPPED_LINES:
                yield "\n".join(wrapped_lines)
                wrapped_lines = []
        if wrapped_lines and not chunk:
            yield "\n".join(wrapped_lines)
            wrapped_lines = []
        if chunk == b"":
            return
