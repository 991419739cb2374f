"""A working directory with an S3 backend, driven by real `tofu`."""

import json
import subprocess
from decimal import Decimal
from pathlib import Path

from tests.support import toolchain

KEY = "terraform.tfstate"

_WITHOUT_LOCK_FILES = ("tofu-1.9", "terraform-1.9")
_COMMAND_SECONDS = 600


class PlanError(AssertionError):
    def __init__(self, path, diagnostics):
        # What follows a colon, such as the members of a cycle, varies from run to run.
        self.summaries = sorted({each["summary"].partition(":")[0] for each in diagnostics})
        lines = [f"The plan failed in {path}:"]
        for each in diagnostics:
            place = f"{each['range']['filename']}:{each['range']['start']['line']}: " if "range" in each else ""
            lines.append(f"{place}{each['summary']}. {each['detail']}")
        super().__init__("\n".join(lines))


class Workspace:
    def __init__(self, path, service, bucket=None, *, binary="tofu", environment=None, backend=None):
        """State goes to `bucket`, by default a new one, on `service`: MinIO or moto.

        `environment` adds to the service's variables and `backend` to the backend's settings.
        """
        self.path = Path(path)
        self.bucket = bucket or service.create_bucket()
        self.environment = service.environment() | (environment or {})
        self.binary = toolchain.binary(binary)
        self._s3 = service.client("s3")
        settings = {
            "bucket": self.bucket,
            "key": KEY,
            "region": toolchain.REGION,
            "endpoints": {"s3": service.endpoint},
            "use_path_style": True,
            "skip_credentials_validation": True,
            "skip_requesting_account_id": True,
            **({} if binary in _WITHOUT_LOCK_FILES else {"use_lockfile": True}),
            **(backend or {}),
        }
        self._key = settings["key"]
        lines = "".join(f"    {name} = {json.dumps(value)}\n" for name, value in settings.items())
        self.write({"backend.tf": f'terraform {{\n  backend "s3" {{\n{lines}  }}\n}}\n'})

    def write(self, files):
        """Writes text or bytes under each relative name."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, *command, check=True):
        """Runs any program here, `airflow-tofu` for one. Standard error is merged into `stdout`."""
        result = subprocess.run(
            command,
            cwd=self.path,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=_COMMAND_SECONDS,
        )
        if check and result.returncode != 0:
            raise AssertionError(f"{command} exited with {result.returncode} in {self.path}:\n{result.stdout}")
        return result

    def tofu(self, *arguments, check=True):
        return self.run(self.binary, *arguments, check=check)

    def init(self):
        self.tofu("init", "-no-color")

    def plan(self, *arguments, out="saved.tfplan"):
        """Save a plan that differs from the other plan files in the directory, and return its path."""
        file = self.path / out
        other_plans = [other.read_bytes() for other in self.path.glob("*.tfplan") if other != file]
        while True:
            self.planned_changes(f"-out={out}", *arguments)
            # Two plans of the same inputs within one second have the same bytes, and so the same plan id.
            if not other_plans or file.read_bytes() not in other_plans:
                return file

    def planned_changes(self, *arguments):
        """Plans, and returns sorted pairs such as ("a.b[0]", "replace") and ("output.c", "update")."""
        result = self.tofu("plan", "-json", *arguments, check=False)
        messages = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
        if errors := [
            each["diagnostic"] for each in messages if each["type"] == "diagnostic" and each["@level"] == "error"
        ]:
            raise PlanError(self.path, errors)
        assert result.returncode == 0, f"The plan failed in {self.path}:\n{result.stdout}"
        changes = []
        for message in messages:
            if message["type"] == "planned_change":
                changes.append((message["change"]["resource"]["addr"], message["change"]["action"]))
            elif message["type"] == "outputs":
                changes += [(f"output.{name}", output["action"]) for name, output in message["outputs"].items()]
        return sorted(change for change in changes if change[1] not in ("noop", "open"))

    def is_converged(self, *arguments):
        """Whether `tofu plan` says "No changes"."""
        result = self.tofu("plan", "-no-color", "-detailed-exitcode", *arguments, check=False)
        assert result.returncode in (0, 2), result.stdout
        return result.returncode == 0

    @property
    def state_key(self):
        """The key of the selected workspace's state."""
        selection = self.path / ".terraform" / "environment"
        selected = selection.read_text().strip() if selection.exists() else "default"
        return self._key if selected == "default" else f"env:/{selected}/{self._key}"

    def state(self):
        """The state as stored, with fractions as `Decimal`, or None if there is none."""
        if self.state_key not in self.stored_keys():
            return None
        return json.loads(self.stored(self.state_key), parse_float=Decimal)

    def is_locked(self):
        return f"{self.state_key}.tflock" in self.stored_keys()

    def stored_keys(self):
        """Every key in the bucket."""
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def stored(self, key):
        return self._s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def put_object(self, key, content):
        self._s3.put_object(Bucket=self.bucket, Key=key, Body=content)

    def delete_object(self, key):
        self._s3.delete_object(Bucket=self.bucket, Key=key)
