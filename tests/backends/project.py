"""A small configuration that real tofu and our backend open from the same settings."""

import json
import os
import subprocess
import uuid
from contextlib import contextmanager
from unittest import mock

from airflow_tofu.backends.open import open_backend
from airflow_tofu.config.modules import load_settings
from airflow_tofu.config.static_scope import StaticScope
from airflow_tofu.config.variables import given_outside
from airflow_tofu.encryption.settings import load_encryption
from airflow_tofu.plan.model import ModuleSource
from tests.support import toolchain
from tests.support.workspace import KEY, Workspace

WORD = "written-by-tofu"


class Project(Workspace):
    """Unlike its base, it takes any backend, and `environment` may unset a variable with None."""

    def __init__(self, path, kind, settings, *, binary="tofu", environment=None, minio=None):
        self.path, self.kind, self.settings = path, kind, settings
        self.binary = toolchain.binary(binary)
        variables = toolchain.environment() | (environment or {})
        self.environment = {name: value for name, value in variables.items() if value is not None}
        if minio:
            self.bucket, self._key, self._s3 = settings["bucket"], settings["key"], minio.client("s3")
        self.write(
            {
                "backend.tf.json": json.dumps({"terraform": {"backend": {kind: settings}}}),
                "main.tf": f'output "word" {{\n  value = "{WORD}"\n}}\n',
            }
        )

    def apply(self):
        self.init()
        self.tofu("apply", "-no-color", "-auto-approve")
        return self

    def word(self):
        """The output, as tofu reads it from the state."""
        return json.loads(self.tofu("output", "-json", "word").stdout)

    def refusal(self, *arguments):
        """What tofu says, on one line, as it fails."""
        result = self.tofu(*arguments[:1], "-no-color", *arguments[1:], check=False)
        assert result.returncode == 1, result.stdout
        return " ".join(result.stdout.split())

    def backend(self, workspace="default", cipher=None):
        """Opened from what `tofu init` recorded if it has run, which like a plan has a null for all that is unset."""
        recorded = self.path / ".terraform" / "terraform.tfstate"
        settings = json.loads(recorded.read_text())["backend"]["config"] if recorded.exists() else self.settings
        with mock.patch.dict(os.environ, self.environment, clear=True):
            return open_backend(self.kind, settings, workspace, working_dir=self.path, cipher=cipher)

    def encrypt(self, settings):
        self.write({"encryption.tf": f"terraform {{\n  encryption {{\n{settings}\n  }}\n}}\n"})
        return self

    def encryption(self):
        files = {file.name: file.read_bytes() for file in self.path.glob("*.tf")}
        root = load_settings(ModuleSource(".", files))
        with mock.patch.dict(os.environ, self.environment, clear=True):
            variables = given_outside(root, root.variables, self.path, {})
            return load_encryption(root.encryption, StaticScope(root, variables, self.path, "default"))

    @contextmanager
    def locked_by_tofu(self):
        """An apply that holds the lock while it waits for a "yes"."""
        self.write({"pending.tf": 'output "pending" {\n  value = 1\n}\n'})
        with subprocess.Popen(
            [self.binary, "apply", "-no-color"],
            cwd=self.path,
            env=self.environment | {"TF_INPUT": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            assert any("Only 'yes'" in line for line in process.stdout)
            try:
                yield
            finally:
                process.communicate("no\n")


def s3_settings(minio, bucket, **more):
    return {
        "bucket": bucket,
        "key": KEY,
        "region": toolchain.REGION,
        "endpoints": {"s3": minio.endpoint},
        "use_path_style": True,
        "skip_credentials_validation": True,
        "skip_requesting_account_id": True,
        **more,
    }


def create_table(moto):
    name = f"locks-{uuid.uuid4().hex[:12]}"
    moto.client("dynamodb").create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    return name


def rewrite(backend, word):
    """Changes the output in the stored state, as an apply of ours would."""
    stored = backend.read_state()
    state = json.loads(stored.content)
    assert state["outputs"]["word"]["value"] == WORD
    state["outputs"]["word"]["value"] = word
    state["serial"] += 1
    return backend.write_state(json.dumps(state).encode(), replacing=stored.version)
