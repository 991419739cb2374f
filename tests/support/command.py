"""Runs `airflow-tofu` in a workspace, to its end or in the background."""

import json
import signal
import subprocess
from contextlib import contextmanager


def save_plan(workspace, configuration, *arguments):
    workspace.write({"main.tf": configuration})
    workspace.init()
    return workspace.plan(*arguments)


def apply(workspace, *arguments, **options):
    return command(workspace, "apply", *arguments, **options)


def status(workspace, **options):
    return json.loads(command(workspace, "status", "--format", "json", **options))


def command(workspace, name, *arguments, plan="saved.tfplan", succeeds=True):
    """What it printed."""
    result = workspace.run("airflow-tofu", name, plan, *arguments, check=False)
    assert result.returncode == (0 if succeeds else 1), result.stdout
    assert "Traceback" not in result.stdout
    assert "met an unexpected" not in result.stdout
    return result.stdout


@contextmanager
def applying(workspace, *arguments):
    with subprocess.Popen(
        ["airflow-tofu", "apply", "saved.tfplan", *arguments],
        cwd=workspace.path,
        env=workspace.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell's background job inherits SIGINT as ignored, which the command respects.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def kill_during(workspace, effects, *labels):
    """Applies the plan until these calls have taken effect, but not answered."""
    earlier = {label: effects.count(label) for label in labels}
    for label in labels:
        effects.hold(label)
    with applying(workspace, "--parallelism", str(len(labels))) as process:
        for label in labels:
            effects.wait_for(label, count=earlier[label] + 1)
        process.kill()
    effects.heal()


def read_until(process, text):
    seen = []
    for line in process.stdout:
        seen.append(line)
        if text in line:
            return
    raise AssertionError(f"The command ended without saying {text!r}:\n{''.join(seen)}")


def stored_addresses(workspace):
    resources = (workspace.state() or {"resources": []})["resources"]
    return sorted(f"{resource['type']}.{resource['name']}" for resource in resources)
