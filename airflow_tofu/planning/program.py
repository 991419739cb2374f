"""Runs `tofu` or `terraform`. Values reach it in private files, and only its diagnostics come back, redacted."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from airflow_tofu.config.inputs import Inputs
from airflow_tofu.engine.reports import Event
from airflow_tofu.exceptions import ConfigurationError, TofuError
from airflow_tofu.janitor import Janitor
from airflow_tofu.planning.diagnostics import UNSET_VARIABLE, Diagnostic, DiagnosticFormatter
from airflow_tofu.planning.private_files import PrivateFiles
from airflow_tofu.values.json_codec import encode_json
from airflow_tofu.values.value import Value, object_of

_LASTING: Final = re.compile(
    rf"^(Error: )?({UNSET_VARIABLE}|Invalid value for (input )?variable|Reference to undeclared"
    r"|Unsupported (argument|attribute|block type)|Missing required argument|Invalid (resource type|data source)"
    r"|Unreadable module directory|Duplicate )",
    re.MULTILINE,
)
"""The headings of errors that only an edit can mend."""
_SNIPPET_LINE: Final = re.compile(r"^ *(\d+:( .*)?|[├│].*)\n", re.MULTILINE)
"""A line of source, or the value of an expression in it, in a diagnostic for a terminal."""


class ProgramError(TofuError):
    """The planning program failed. It does not say whether the cause can pass, so most are taken to."""

    retryable = True


class Planned(NamedTuple):
    has_changes: bool
    changes: list[str]
    """Such as "a.b (update)"."""


class _Message(Struct):
    type: str = ""
    diagnostic: Diagnostic | None = None
    hook: dict[str, Any] = {}
    change: dict[str, Any] = {}
    outputs: dict[str, Any] = {}


class DiagnosticContext(Protocol):
    """Knows the secrets that the output of the program may contain."""

    def redact_text(self, text: str) -> str: ...

    def create_formatter(self, *, has_read_resources: bool) -> DiagnosticFormatter: ...


class Program:
    """The binary, run in `directory`. It exchanges secrets through `files`, and is killed if this process dies."""

    def __init__(
        self,
        binary: str,
        directory: Path,
        files: PrivateFiles,
        context: DiagnosticContext,
        tell: Callable[[Event], None],
    ) -> None:
        found = shutil.which(binary)
        if found is None:
            raise ConfigurationError(f"{binary} is not installed on this worker. Put it on PATH, or correct `binary`.")
        self._binary = found
        self._directory = directory
        self._files = files
        self._context = context
        self._tell = tell
        self._process: subprocess.Popen[str] | None = None

    def version(self) -> str:
        return str(self._json("version", "-json")["terraform_version"])

    def initialise(self, inputs: Inputs, variable_options: Sequence[str]) -> None:
        lines = [f"{name} = {_as_hcl(value)}\n" for name, value in inputs.backend_config.items()]
        files = [Path(inputs.directory, name) for name in inputs.backend_files]
        files += [self._files.write_file("given.tfbackend", "".join(lines).encode())] if lines else []
        options = [f"-backend-config={file}" for file in files]
        self._require("init", "-reconfigure", "-lock=false", "-input=false", "-no-color", *options, *variable_options)

    def variable_options(self, inputs: Inputs, values: Mapping[str, Value]) -> list[str]:
        given = object_of(dict(values))
        files = [Path(inputs.directory, name) for name in inputs.var_files]
        files.append(self._files.write_file("given.tfvars.json", encode_json(given, given.type)))
        return [f"-var-file={file}" for file in files]

    def plan(self, options: Sequence[str], out: Path) -> Planned:
        """Saves a plan to `out`. It takes no lock, so the caller must hold the state."""
        out.write_bytes(b"")  # A failure must not leave an earlier plan there.
        result = self._run(
            "plan", "-json", "-lock=false", "-input=false", "-detailed-exitcode", f"-out={out}", *options
        )
        diagnostics, changes, has_read_resources = [], [], False
        for line in result.stdout.split("\n"):
            with suppress(msgspec.DecodeError):
                message = msgspec.json.decode(line, type=_Message)
                has_read_resources |= bool(message.hook)
                if message.diagnostic:
                    diagnostics.append(message.diagnostic)
                elif message.type == "planned_change":
                    changes.append((message.change["resource"]["addr"], message.change["action"]))
                changes += [(f"output.{name}", output.get("action")) for name, output in message.outputs.items()]
        if diagnostics or result.returncode not in (0, 2):
            formatter = self._context.create_formatter(has_read_resources=has_read_resources)
            self._report_diagnostics(diagnostics, result, formatter)
        listed = [f"{address} ({action})" for address, action in changes if action not in ("noop", "open")]
        return Planned(result.returncode == 2, listed)

    def show(self, plan: Path, options: Sequence[str]) -> dict[str, Any]:
        return self._json("show", "-json", *options, str(plan))

    def interrupt(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGINT)

    def _report_diagnostics(
        self,
        diagnostics: Sequence[Diagnostic],
        result: subprocess.CompletedProcess[str],
        formatter: DiagnosticFormatter,
    ) -> None:
        """Emit the warnings of `tofu plan`, and raise if it failed."""
        errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
        for diagnostic in diagnostics:
            if diagnostic.severity != "error":
                self._tell(Event("", "warning", formatter.format_diagnostic(diagnostic)))
        if errors or result.returncode not in (0, 2):
            errors = errors or [Diagnostic(summary=_SNIPPET_LINE.sub("", result.stderr))]
            cause = "\n\n".join(map(formatter.format_diagnostic, errors))
            raise self._failure("plan", cause, "\n".join(error.summary for error in errors), result.returncode)

    def _json(self, *arguments: str) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self._require(*arguments), type=dict[str, Any])
        except msgspec.DecodeError:
            raise ConfigurationError(f"{self._binary} does not answer as tofu and terraform do.") from None

    def _require(self, *arguments: str) -> str:
        result = self._run(*arguments)
        if result.returncode:
            # No provider is configured and no data source is read, so redaction by value is sufficient.
            text = _SNIPPET_LINE.sub("", result.stderr or (result.stdout if arguments[0] == "init" else ""))
            raise self._failure(arguments[0], self._context.redact_text(text), text, result.returncode)
        return result.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        with subprocess.Popen(
            [self._binary, *arguments],
            cwd=self._directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            pass_fds=self._files.descriptors,
            start_new_session=True,  # The process group then holds the program and its providers.
        ) as self._process:
            janitor = Janitor(process_group=self._process.pid)
            try:
                output, errors = self._process.communicate()
            finally:
                if self._process.poll() is None:
                    os.killpg(self._process.pid, signal.SIGKILL)
                janitor.dismiss()
        return subprocess.CompletedProcess(arguments, self._process.returncode, output, errors)

    def _failure(self, command: str, cause: str, summaries: str, code: int) -> ProgramError:
        """`cause` is redacted. `summaries` are not, and only decide whether the error is retryable."""
        error = ProgramError(
            f"`{Path(self._binary).name} {command}` failed.\n{cause.strip() or f'It ended with status {code}.'}"
        )
        error.retryable = not _LASTING.search(summaries)
        return error


def _as_hcl(value: object) -> str:
    return msgspec.json.encode(value).decode().replace("${", "$${").replace("%{", "%%{")
