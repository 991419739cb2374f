"""What `tofu init` leaves in the working directory."""

import os
from pathlib import Path


def data_dir(working_dir: Path) -> Path:
    return working_dir / (os.environ.get("TF_DATA_DIR") or ".terraform")


def selected_workspace(working_dir: Path) -> str:
    selection = data_dir(working_dir) / "environment"
    return os.environ.get("TF_WORKSPACE") or (selection.read_text().strip() if selection.is_file() else "default")
