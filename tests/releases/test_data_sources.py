"""The schema version of a data source that is read at apply."""

import pytest

from tests.support.command import save_plan
from tests.support.releases import apply_intercepted, get_instances
from tests.support.workspace import Workspace

CONFIGURATION = """
resource "terraform_data" "name" { input = "main.tf" }
data "local_file" "source" { filename = terraform_data.name.output }
"""


@pytest.mark.parametrize(("binary", "expected"), [("tofu", 0), ("terraform-1.9", 0), ("terraform-1.15", 3)])
def test_only_recent_terraform_stores_provider_schema_version(tmp_path, minio, binary, expected):
    workspace = Workspace(tmp_path, minio, binary=binary)
    save_plan(workspace, CONFIGURATION)
    apply_intercepted(workspace, schema_version=3)
    assert get_instances(workspace)["source"]["schema_version"] == expected
