"""Gets exact answers from the planning binary, for the few functions whose bytes Python cannot reproduce."""

import base64
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from airflow_tofu.exceptions import TofuError, UnsupportedError
from airflow_tofu.hcl.functions.signature import CallError

# The arguments come through a pipe of their own. That keeps them off disk, out of the errors that quote the line,
# and clear of the console's limit of 64 KB to a line. `try` evaluates twice, so the pipe is read outside it.
_EXPRESSION = '[for a in [jsondecode(file("/dev/fd/{pipe}"))] : try(base64encode({function}(a...)), false)][0]\n'


class Console:
    def __init__(self, binary: Path) -> None:
        self._binary = binary.absolute()
        self._answer = lru_cache(maxsize=1024)(self._run)

    def ask(self, function: str, arguments: Sequence[str]) -> str:
        """The result of a function that takes strings and returns one. Answers are remembered."""
        answer = self._answer(function, json.dumps(list(arguments)))
        if answer is None:
            raise CallError(f"{self._binary.name} rejects the arguments")
        return answer

    def _run(self, function: str, arguments: str) -> str | None:
        reader, writer = os.pipe()
        with tempfile.TemporaryDirectory() as folder, os.fdopen(writer, "wb", buffering=0) as pipe:
            try:
                process = self._start(folder, reader)
            finally:
                os.close(reader)
            with process:
                assert process.stdin
                assert process.stdout
                # A binary that has given up is reported below, by its status.
                with suppress(BrokenPipeError):
                    process.stdin.write(_EXPRESSION.format(pipe=reader, function=function).encode())
                    process.stdin.close()
                    unsent = memoryview(arguments.encode())
                    while unsent:
                        unsent = unsent[pipe.write(unsent) :]
                pipe.close()
                answer = process.stdout.read().strip()
        if process.returncode or not (answer == b"false" or answer.startswith(b'"')):
            raise TofuError(
                f"`{self._binary} console` gave no answer for {function}() and exited with status "
                f"{process.returncode}. Check that it is the binary that made the plan."
            )
        return None if answer == b"false" else base64.b64decode(answer.strip(b'"')).decode()

    def _start(self, folder: str, pipe: int) -> subprocess.Popen[bytes]:
        # Settings such as TF_LOG, TF_CLI_ARGS and TF_WORKSPACE would log the arguments or change the command.
        environment = {name: text for name, text in os.environ.items() if not name.startswith(("TF_", "OTEL_"))}
        try:
            return subprocess.Popen(
                [self._binary, "console", "-no-color"],
                bufsize=0,
                cwd=folder,
                env=environment | {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[pipe],
            )
        except OSError as error:
            raise UnsupportedError(
                f"A function needs the binary that made the plan, but {self._binary} cannot be run: {error.strerror}."
            ) from None
