"""The program that made the plan, which a few functions need for their exact bytes."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.hcl.functions.console import Console
from airflow_tofu.plan.producer import Producer

_SETTING: Final = "AIRFLOW_TOFU_BINARY"


class PlanningBinary:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._console: Console | None = None
        self.program = os.environ.get(_SETTING) or producer.command

    def require(self, user: str) -> Console:
        """Another version may compress to other bytes, so it must be the very same."""
        if self._console is None:
            found = shutil.which(self.program)
            if found is None or _banner(found) != str(self._producer):
                raise UnsupportedError(
                    f"{user} needs {self._producer}, which made the plan, but "
                    f"{f'{found} is another version' if found else 'it is not installed here'}. "
                    f"Put it on PATH, or name it in {_SETTING}."
                )
            self._console = Console(Path(found))
        return self._console

    def ask(self, function: str, arguments: Sequence[str]) -> str:
        return self.require(f"{function}()").ask(function, arguments)


def _banner(binary: str) -> str:
    quiet = {"PATH": os.environ.get("PATH", ""), "CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull}
    output = subprocess.run([binary, "version"], env=quiet, cwd="/", capture_output=True, text=True, check=False).stdout
    return output.partition("\n")[0].replace(" v", " ")
