import os
import pty
import subprocess
from contextlib import suppress

from tests.support.command import save_plan

CONFIGURATION = r"""
    resource "terraform_data" "a" {
      for_each = toset(["[bold]", "plain"])
      provisioner "local-exec" {
        command = "printf 'from \\033]0;title\\007 the command\\n'"
        quiet   = true
      }
    }
    output "hidden" {
      value     = "not for the screen"
      sensitive = true
    }
"""


def test_a_terminal_gets_a_bar_and_other_programs_text_stays_text(workspace):
    save_plan(workspace, CONFIGURATION)
    screen, terminal = pty.openpty()
    environment = workspace.environment | {"TERM": "xterm", "COLUMNS": "120"}
    shown = b""
    with subprocess.Popen(
        ["airflow-tofu", "apply", "saved.tfplan"], cwd=workspace.path, env=environment, stdout=terminal
    ) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            while chunk := output.read(4096):
                shown += chunk
    text = shown.decode()

    assert process.returncode == 0
    assert "2/2" in text
    assert 'create terraform_data.a["[bold]"]: done' in text
    assert "from \ufffd]0;title\ufffd the command" in text
    assert "The plan is applied: 2 created." in text
    assert "hidden = (sensitive)" in text
