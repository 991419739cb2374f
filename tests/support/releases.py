"""Edits real saved plans to hold what a release writes for which there is no binary to run."""

import io
import json
import sys
import zipfile
from pathlib import Path

from airflow_tofu.plan.wire import PlanMessage


def edit_plan(path, version, *, edit_message=lambda message: None, replacements=None):
    """Set the plan's producer `version`, call `edit_message`, and apply `replacements` to its configuration files."""
    result = io.BytesIO()
    unused = set(replacements or ())
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "tfplan":
                message = PlanMessage.FromString(content)
                message.producer_version = version
                edit_message(message)
                content = message.SerializeToString()
            elif name.startswith("tfconfig/m-"):
                for old, new in (replacements or {}).items():
                    if old.encode() in content:
                        unused.discard(old)
                        content = content.replace(old.encode(), new.encode())
            target.writestr(name, content)
    assert not unused, f"The configuration does not contain {unused}"
    path.write_bytes(result.getvalue())


def get_instances(workspace):
    """Return the stored instances of resources without `count` or `for_each`, by resource name."""
    return {resource["name"]: resource["instances"][0] for resource in workspace.state()["resources"]}


def apply_intercepted(workspace, **settings):
    """Apply saved.tfplan through `intercepted_cli`. Return the process's result and its requests to providers."""
    script = Path(__file__).with_name("intercepted_cli.py")
    result = workspace.run(sys.executable, "-P", script, json.dumps(settings), "apply", "saved.tfplan", check=False)
    assert "Traceback" not in result.stdout, result.stdout
    return result, list(map(json.loads, (workspace.path / "requests.jsonl").read_text().splitlines()))
