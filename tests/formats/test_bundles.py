"""The stored format of bundles, and bundles that no release of ours would make."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import pytest

from airflow_tofu.bundle import format
from airflow_tofu.bundle.credentials import restore_entries
from airflow_tofu.bundle.external import ExternalInputs
from airflow_tofu.bundle.format import Bundle, BundleError, pack
from airflow_tofu.bundle.hashing import KeyedHasher
from airflow_tofu.config.loading import load_plan
from airflow_tofu.formats import UnreadableError

SAMPLE = Path(__file__).parent / "samples" / "2"


def bundle_with(path="file", working_dir="/stack", content=b"x", version=1):
    file = {"path": path, "sha256": hashlib.sha256(b"x").hexdigest(), "is_executable": False}
    header = {"version": version, "digest": "", "working_dir": working_dir, "needs_same_path": False, "files": [file]}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bundle.json", json.dumps(header))
        archive.writestr("files/0", content)
    return packed.getvalue()


@pytest.mark.parametrize(
    "place", [{"path": "../../../out"}, {"path": "OUT"}, {"working_dir": "../.."}, {"working_dir": "/OUT"}]
)
def test_unpacking_stays_inside_its_folder(tmp_path, place):
    folder = tmp_path / "a" / "b" / "folder"
    Bundle(bundle_with(**{name: text.replace("OUT", str(tmp_path / "out")) for name, text in place.items()})).unpack(
        folder
    )
    (written,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert written.is_relative_to(folder)


def test_a_file_with_other_content_and_a_later_format(tmp_path):
    with pytest.raises(BundleError, match="damaged"):
        Bundle(bundle_with(content=b"y")).unpack(tmp_path)
    with pytest.raises(UnreadableError, match=r"format 3\. Upgrade"):
        Bundle(bundle_with(version=3))


def test_too_much_is_refused_without_reading_it(tmp_path):
    with (tmp_path / "huge.iso").open("wb") as sparse:
        sparse.truncate(format.MAX_BYTES + 1)
    with pytest.raises(BundleError, match=r"exceed 1 GiB.*huge\.iso"):
        pack(b"", "", tmp_path, ["huge.iso"], needs_same_path=False)

    claimed = bytearray(bundle_with())
    entry = claimed.rindex(b"PK\x01\x02")
    claimed[entry + 24 : entry + 28] = (3 << 30).to_bytes(4, "little")
    with pytest.raises(BundleError, match="more than 1 GiB"):
        Bundle(bytes(claimed))


def test_the_version_2_sample_takes_omitted_inputs_from_the_source(tmp_path):
    bundle = Bundle((SAMPLE / "bundle.zip").read_bytes())
    hasher = KeyedHasher((SAMPLE / "bundle-key.txt").read_text().strip())
    external = ExternalInputs(bundle.header, hasher, SAMPLE / "bundle-source")
    working_dir = bundle.unpack(tmp_path, external.find_files())
    (tmp_path / "plan").write_bytes(restore_entries(bundle.plan, external.read_plan_entries(working_dir)))

    def check_variables(**variables):
        names = [variable.name for variable in bundle.header.external_variables]
        loaded = load_plan(tmp_path / "plan", working_dir, variables, is_from_bundle=True, external_variables=names)
        return external.check_variables(loaded)

    assert sorted(path.name for path in working_dir.iterdir()) == ["code.zip", "kubeconfig", "main.tf", "note.txt"]
    assert external.check_files(working_dir) is None
    assert check_variables(password="planned", token="rotated") is None
    assert '"password" has changed' in str(check_variables(password="changed", token="rotated"))
