"""What S3 is told about each object that we write: the same as tofu tells it."""

import base64
import datetime
import http.client
import ipaddress
import ssl
from urllib.parse import parse_qsl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from airflow_tofu.backends.base import LockInfo
from airflow_tofu.exceptions import BackendError
from tests.backends.project import Project, rewrite, s3_settings
from tests.support.relay import Relay
from tests.support.services import Minio

KMS_KEY = "11111111-2222-4333-8444-555555555555"
CUSTOMER_KEY = base64.b64encode(bytes(range(32))).decode()


class MinioWithKms(Minio):
    def _launch(self, folder):
        command, environment = super()._launch(folder)
        return command, environment | {"MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{CUSTOMER_KEY}"}


class MinioWithTls(Minio):
    """MinIO takes a customer's key only over TLS."""

    def _launch(self, folder):
        self.endpoint = self.endpoint.replace("http:", "https:")
        self.certificate = folder / "certs" / "public.crt"
        self.certificate.parent.mkdir()
        key, certificate = self_signed()
        self.certificate.write_bytes(certificate)
        self.certificate.with_name("private.key").write_bytes(key)
        # A bucket is a folder, which spares the shared client having to trust this certificate.
        (folder / "data" / "secure").mkdir(parents=True)
        return super()._launch(folder)

    def _is_ready(self):
        context = ssl.create_default_context(cafile=self.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=5, context=context)
        try:
            connection.request("GET", self._health_path)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


def self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private, certificate.public_bytes(pem)


@pytest.fixture(scope="module")
def minio_with_kms():
    with MinioWithKms() as server:
        yield server


@pytest.fixture(scope="module")
def minio_with_tls():
    with MinioWithTls() as server:
        yield server


def protection(request):
    headers = request.headers
    named = {name: value for name, value in headers.items() if name.startswith(("x-amz-server-side", "x-amz-acl"))}
    checksums = {name for name in headers if name.startswith(("x-amz-checksum-", "x-amz-trailer"))}
    return named, checksums, dict(parse_qsl(headers.get("x-amz-tagging", "")))


@pytest.mark.parametrize(
    "settings",
    [
        {"encrypt": True, "acl": "private", "state_tags": {"kind": "a b/c", "x": "+"}, "lock_tags": {"kind": "lock"}},
        {"encrypt": True, "kms_key_id": KMS_KEY},
        {"kms_key_id": KMS_KEY, "skip_s3_checksum": True},
    ],
    ids=["AES256", "KMS", "off"],
)
def test_every_write_is_protected_as_tofu_protects_it(tmp_path, minio_with_kms, settings):
    with Relay(minio_with_kms) as relay:
        bucket = minio_with_kms.create_bucket()
        project = Project(tmp_path, "s3", s3_settings(relay, bucket, use_lockfile=True, **settings)).apply()
        theirs = {request.path: protection(request) for request in relay.requests if request.method == "PUT"}
        relay.requests.clear()

        backend = project.backend()
        backend.lock(LockInfo(id="ours"))
        rewrite(backend, "ours")
        backend.create_record("entry", b"1")
        backend.unlock("ours")
        ours = {request.path: protection(request) for request in relay.requests if request.method == "PUT"}

        assert theirs.keys() < ours.keys()
        assert ours == {path: theirs.get(path, theirs[f"/{bucket}/terraform.tfstate"]) for path in ours}
        assert project.word() == "ours"


def test_a_customer_key_over_tls(tmp_path, minio_with_tls):
    settings = s3_settings(minio_with_tls, "secure", use_lockfile=True, encrypt=True, custom_ca_bundle="ca.pem")
    project = Project(tmp_path / "keyed", "s3", settings, environment={"AWS_SSE_CUSTOMER_KEY": CUSTOMER_KEY})
    project.write({"ca.pem": minio_with_tls.certificate.read_bytes()})
    backend = project.apply().backend()
    backend.lock(LockInfo(id="our-lock"))
    assert "our-lock" in project.refusal("plan")
    rewrite(backend, "ours")
    backend.create_record("entry", b"1")
    backend.unlock("our-lock")
    assert project.word() == "ours"
    assert backend.read_record("entry") == b"1"

    keyless = Project(tmp_path / "keyless", "s3", s3_settings(minio_with_tls, "secure", insecure=True)).backend()
    with pytest.warns(match="Unverified HTTPS"), pytest.raises(BackendError, match="Server Side Encryption"):
        keyless.read_record("entry")


def test_an_untrusted_certificate_is_refused(tmp_path, minio_with_tls):
    project = Project(tmp_path, "s3", s3_settings(minio_with_tls, "secure", max_retries=1))
    with pytest.raises(BackendError, match="no trusted TLS connection"):
        project.backend().read_state()
