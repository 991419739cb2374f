"""No result of a provider that is hard to decode or encode loses an object, or lets a retry create it twice."""

import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from airflow_tofu.providers.salvage import salvage_decoded
from airflow_tofu.values.json_codec import decode_json, encode_json
from airflow_tofu.values.msgpack_codec import decode_msgpack, encode_msgpack
from airflow_tofu.values.schema import Attribute, Schema
from airflow_tofu.values.types import NUMBER, STRING, MapType, TupleType
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import number, object_of, string, unknown
from tests.support.command import apply, command, save_plan, status
from tests.support.effects import restapi_object
from tests.support.releases import apply_intercepted, get_instances
from tests.support.workspace import KEY, Workspace

LATIN_1_CONFIGURATION = """
variable "revision" { default = 1 }
resource "restapi_object" "a" {
  path                    = "/objects"
  data                    = jsonencode({ revision = var.revision })
  ignore_server_additions = true
}
output "digest" { value = md5(restapi_object.a.api_response) }
"""


class Latin1Handler(BaseHTTPRequestHandler):
    def respond(self):
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.fields |= json.loads(request_body or "{}")
        body = json.dumps(self.server.fields, ensure_ascii=False).encode("latin-1")
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *arguments):
        """Keep requests off standard error."""


@pytest.fixture
def latin_1_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Latin1Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_latin_1_reply_is_stored_byte_for_byte_as_tofu_stores_it(tmp_path, minio, latin_1_server):
    environment = {"REST_API_URI": f"http://127.0.0.1:{latin_1_server.server_port}", "REST_API_WRO": "true"}
    states = {}
    for applier in ("tofu", "airflow-tofu"):
        latin_1_server.fields = {"id": "1", "städt": "Köln"}
        workspace = Workspace(tmp_path / applier, minio, environment=environment)
        # The second plan holds the invalid bytes too, in the refreshed object.
        for revision in (1, 2):
            save_plan(workspace, LATIN_1_CONFIGURATION, f"-var=revision={revision}")
            workspace.run(applier, "apply", "saved.tfplan")
            states[applier, revision] = re.search(rb'"outputs".*"sensitive_attributes"', workspace.stored(KEY))[0]
    assert rb"K\ufffdln" in states["tofu", 1]
    assert [states["airflow-tofu", revision] for revision in (1, 2)] == [states["tofu", 1], states["tofu", 2]]


def test_terraform_passes_invalid_bytes_on_after_resume(tmp_path, minio):
    workspace = Workspace(tmp_path, minio, binary="terraform-1.15")
    configuration = r"""
        resource "terraform_data" "build" {
          provisioner "local-exec" { command = "printf 'secret-K\\366ln' > city" }
        }
        data "local_sensitive_file" "city" {
          depends_on = [terraform_data.build]
          filename   = "city"
        }
        locals { city = data.local_sensitive_file.city.content }
        data "local_file" "gate" {
          depends_on = [terraform_data.build, data.local_sensitive_file.city]
          filename   = "gate"
        }
        resource "terraform_data" "reader" {
          depends_on = [data.local_file.gate]
          provisioner "local-exec" { command = "printf ${local.city} > copy" }
        }
    """
    save_plan(workspace, configuration)
    apply(workspace, succeeds=False)
    workspace.write({"gate": ""})
    assert "secret-K" not in apply(workspace)
    assert (tmp_path / "copy").read_bytes() == b"secret-K\xf6ln"
    assert b"exact_attributes" not in workspace.stored(KEY)


def test_codecs_handle_invalid_utf8_in_keys_and_values():
    type_ = TupleType((MapType(STRING), NUMBER))
    encoded = b"\x92\x83\xa2k\xff\xa2\xe2\x82\xa2k\xfe\xa1a\xa1z\xd9\x21" + b"\xe9" * 33 + b"\xcd\xa1\xff"
    preserved = decode_msgpack(encoded, type_, InvalidUtf8.PRESERVE)
    stored = encode_json(preserved, type_)

    assert stored == rb'[{"k\ufffd":"a","k\ufffd":"\ufffd\ufffd","z":"%b"},41471]' % (rb"\ufffd" * 33)
    assert decode_msgpack(encoded, type_).data[0].data["z"] == string("\ufffd" * 33)
    assert decode_json(stored, type_).data[0].data["k\ufffd"] == string("\ufffd\ufffd")
    assert decode_json(b'"\xe2\x82"', STRING) == string("\ufffd\ufffd")
    assert decode_msgpack(encode_msgpack(preserved, type_), type_, InvalidUtf8.PRESERVE) == preserved
    with pytest.raises(UnicodeDecodeError):
        decode_msgpack(encoded, type_, InvalidUtf8.REJECT)


def test_variable_with_invalid_utf8_is_refused_by_name(workspace):
    workspace.environment["TF_VAR_city"] = "K\udcf6ln"
    save_plan(workspace, 'variable "city" {}\nresource "terraform_data" "a" { input = var.city }\n')
    assert 'Variable "city" is not valid UTF-8' in apply(workspace, succeeds=False)
    assert workspace.state() is None


@pytest.mark.parametrize(
    ("resource", "attributes"),
    [
        (restapi_object("a"), {"api_data": 5, "undeclared": 1}),
        ('resource "time_static" "a" {}', {"unix": math.inf}),
    ],
    ids=["undecodable", "unencodable"],
)
def test_object_with_invalid_attribute_is_stored_as_tainted(workspace, resource, attributes):
    save_plan(workspace, resource)
    result, _ = apply_intercepted(workspace, attributes=attributes)
    invalid_name = next(iter(attributes))
    assert f"an invalid value for {invalid_name}." in result.stdout
    stored = get_instances(workspace)["a"]
    assert (stored["status"], stored["attributes"][invalid_name]) == ("tainted", None)
    assert stored["attributes"]["id"]

    retry, requests = apply_intercepted(workspace)
    assert (result.returncode, retry.returncode) == (1, 1)
    assert [request["method"] for request in requests].count("ApplyResourceChange") == 1
    assert [action for _, action in workspace.planned_changes()] == ["replace"]


@pytest.mark.parametrize(
    "settings", [{"state_hex": "c1"}, {"state_hex": "c0"}, {"attributes": {"id": []}}], ids=["corrupt", "null", "no-id"]
)
def test_create_without_identifiable_result_is_in_doubt(workspace, effects, settings):
    save_plan(workspace, restapi_object("a"))
    assert "is in doubt" in apply_intercepted(workspace, **settings)[0].stdout
    assert "is in doubt" in apply(workspace, succeeds=False)

    command(workspace, "resolve", "restapi_object.a", "--import", "/objects/a-1")
    assert not status(workspace)["in_doubt"]
    assert get_instances(workspace)["a"]["attributes"]["id"] == "a-1"
    assert effects.writes() == ["create a"]


def test_object_without_id_is_salvaged_only_if_plan_knows_the_invalid_attribute():
    schema = Schema({"name": Attribute(STRING), "size": Attribute(NUMBER)})
    result = object_of({"name": string("a"), "size": number(math.inf)})
    planned = object_of({"name": string("a"), "size": number(1)})
    assert salvage_decoded(result, schema, planned).value == planned
    assert salvage_decoded(result, schema, object_of(planned.data | {"size": unknown(NUMBER)})) is None
