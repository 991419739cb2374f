"""What `apply` prints: a line for each event, and on a terminal also a bar with the changes in flight."""

from __future__ import annotations

import asyncio
import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Final, TextIO

from airflow_tofu.engine.reports import Event, Summary

_CONTROL: Final = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_GATHERING_SECONDS: Final = 0.05


class Display:
    def __init__(self) -> None:
        self._lines: list[tuple[str, str]] = []

    def say(self, text: str, style: str = "") -> None:
        self._lines.append((plain(text), style))
        self.flush()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            self._print(lines)

    def _say_soon(self, text: str, style: str) -> None:
        """Each print wakes the reader or redraws the bar, so lines that come close together share one."""
        if not self._lines:
            asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self.flush)
        self._lines.append((plain(text), style))

    def _print(self, lines: list[tuple[str, str]]) -> None:
        print("\n".join(text for text, _ in lines), flush=True)

    def begin(self, *, total: int, pending: int) -> None:
        if pending < total:
            self.say(f"Resuming: {total - pending} of {total} changes are already applied.")

    def show(self, event: Event) -> None:
        match event.kind:
            case "started":
                self._say_soon(f"{event.step}: started", "dim")
            case "done":
                self._say_soon(f"{event.step}: done ({event.text})", "green")
            case "failed":
                self.say(f"{event.step}: failed", "red")
            case "output":
                self.say(f"{event.step}: {event.text}")
            case "warning":
                self.say(f"Warning: {event.text}", "yellow")

    def conclude(self, summary: Summary) -> None:
        counts = summary.counts()
        if summary.failures:
            errors = "".join(f"\nError: {failure.message}\n" for failure in summary.failures)
            advice = " The same command resumes it." if any(failure.retryable for failure in summary.failures) else ""
            left = f", {len(summary.not_applied)} not applied" if summary.not_applied else ""
            outcome = f"The plan is not complete: {counts or 'no change is done'}{left}.{advice}"
            print(plain(f"{errors}\n{outcome}"), file=sys.stderr)
            return
        self.say(f"\nThe plan is applied: {counts or 'no resource changes'}.", "bold green")
        shown = {name: json.dumps(value, ensure_ascii=False) for name, value in summary.outputs.items()}
        for name, text in sorted((shown | dict.fromkeys(summary.sensitive_outputs, "(sensitive)")).items()):
            self.say(f"{name} = {text}")


class _BestEffortFile(io.FileIO):
    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data) or 0
        return len(data)


def ignore_output_errors() -> None:
    """Make writes to stdout and stderr succeed, so that losing them neither ends a run nor changes its exit code."""
    sys.stdout, sys.stderr = _reopen_stream(sys.stdout), _reopen_stream(sys.stderr)


def _reopen_stream(stream: TextIO | None) -> TextIO:
    """`stream` is None if its descriptor was closed when the process started."""
    file = _BestEffortFile(stream.fileno(), "w", closefd=False) if stream else _BestEffortFile(os.devnull, "w")
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, errors="backslashreplace", line_buffering=True)


def plain(text: str) -> str:
    """Replaces control characters, so that what providers and commands write cannot drive the terminal."""
    return _CONTROL.sub("\ufffd", text)


@contextmanager
def open_display() -> Iterator[Display]:
    with ExitStack() as stack:
        display = Display()
        if sys.stdout.isatty():
            from airflow_tofu.cli.terminal import TerminalDisplay

            display = TerminalDisplay()
            stack.enter_context(display.progress)
        stack.callback(display.flush)
        yield display
