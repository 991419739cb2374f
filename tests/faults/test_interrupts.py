"""A second interrupt ends a run whatever its children do, and lost output does not affect its exit code."""

import signal

import psutil
import pytest

from tests.support.command import apply, applying, read_until, save_plan, status
from tests.support.effects import restapi_object

# Ignores SIGINT, and leaves a process in another session that holds its output open.
STUBBORN_JOB = """
resource "terraform_data" "job" {
  provisioner "local-exec" {
    command    = "trap '' INT; setsid sleep 600 & echo $! > daemon.pid; echo began; sleep 600"
    on_failure = continue
  }
  provisioner "local-exec" { command = "touch second" }
}
"""


def interrupt_twice(process):
    for expected in ("Stopping once", "Asking the providers"):
        process.send_signal(signal.SIGTERM)
        read_until(process, expected)


def test_second_interrupt_kills_hung_provider_and_provisioner(workspace, effects):
    save_plan(workspace, restapi_object("a") + STUBBORN_JOB)
    effects.hold("create a")
    with applying(workspace) as process:
        read_until(process, ": began")
        daemon = psutil.Process(int((workspace.path / "daemon.pid").read_text()))
        try:
            effects.wait_for("create a")
            (provider,) = (child for child in psutil.Process(process.pid).children() if "restapi" in child.cmdline()[0])
            provider.suspend()
            interrupt_twice(process)
            output = process.communicate(timeout=120)[0]
        finally:
            daemon.kill()

    assert (process.returncode, "Traceback" in output) == (1, False)
    after = status(workspace)
    assert sorted(after["in_doubt"]) == ["create restapi_object.a", "create terraform_data.job"]
    assert (after["lock"], after["needs_recovery"]) == ("", False)
    assert not (workspace.path / "second").exists()


@pytest.mark.parametrize("redirection", ["| true", "2>&1 | true", ">&- 2>&-", "> /dev/full 2>&1"])
def test_apply_succeeds_when_its_output_is_lost(workspace, redirection):
    save_plan(workspace, 'resource "terraform_data" "a" {}\noutput "id" { value = terraform_data.a.id }')

    result = workspace.run("bash", "-o", "pipefail", "-c", f"airflow-tofu apply saved.tfplan {redirection}")

    assert result.stdout == ""
    assert "id" in workspace.state()["outputs"]


def test_interpreter_is_found_on_the_path_of_the_applying_process(workspace):
    provisioner = 'interpreter = ["bash", "-c"]\nenvironment = { PATH = "./bin" }\ncommand = "echo $0 $PATH > seen"'
    save_plan(workspace, f'resource "terraform_data" "a" {{\nprovisioner "local-exec" {{\n{provisioner}\n}}\n}}')
    apply(workspace)
    assert (workspace.path / "seen").read_text() == "bash ./bin\n"
