"""Files through which `tofu` reads and writes secrets, and which cannot outlive the processes that use them."""

from __future__ import annotations

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from airflow_tofu.janitor import Janitor


class PrivateFiles:
    """Each path is a symbolic link to the descriptor of an unnamed file, which a child process must inherit.

    The kernel frees the content when the last holder exits, so even SIGKILL of a whole container leaves no secret.
    Only Linux reopens a file through `/dev/fd`. Elsewhere the files are regular ones, which a `Janitor` removes.
    """

    def __init__(self, exit_stack: ExitStack) -> None:
        self.descriptors: list[int] = []
        self._exit_stack = exit_stack
        self._directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="airflow-tofu-plan-")))
        exit_stack.callback(Janitor(folder=self._directory).dismiss)

    def write_file(self, name: str, content: bytes = b"") -> Path:
        """Create or overwrite the file `name`, and return its path."""
        path = self._directory / name
        if sys.platform == "linux" and not path.is_symlink():
            descriptor = self._exit_stack.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
            self.descriptors.append(descriptor)
            path.symlink_to(f"/dev/fd/{descriptor}")
        path.write_bytes(content)
        return path

    def redirect_file(self, path: Path, content: bytes) -> None:
        """Replace `path` with a link to a private file with `content`, until `exit_stack` closes."""
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(self.write_file(path.name, content))
        self._exit_stack.callback(path.unlink, missing_ok=True)
