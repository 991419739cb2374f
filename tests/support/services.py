"""MinIO and moto as context managers, on free loopback ports."""

import http.client
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path

import boto3
from botocore.config import Config

from tests.support import toolchain

_START_SECONDS = 120

# A line on standard input stops the server. So does the end of that pipe, which covers our own death by SIGKILL.
_UNTIL_INPUT = 'exec 3<&0; "$@" & server=$!; (read -r _ <&3; kill -9 $server) & wait $server'


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class _AwsService(ABC):
    """A server that speaks AWS's protocols and keeps nothing after its `with` block."""

    _health_path: str

    def __init__(self, port=None):
        self.port = port or free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="airflow-tofu-service-")))
            log = stack.enter_context((folder / "log").open("wb"))
            command, settings = self._launch(folder)
            server = subprocess.Popen(
                ["/bin/sh", "-c", _UNTIL_INPUT, "sh", *command],
                env=toolchain.environment() | settings,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            stack.callback(server.communicate, b"stop\n")
            deadline = time.monotonic() + _START_SECONDS
            while not self._is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{type(self).__name__} did not start:\n{(folder / 'log').read_text()}")
                time.sleep(0.05)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def environment(self):
        """The toolchain's complete environment, with every AWS endpoint pointing here."""
        return toolchain.environment() | {"AWS_ENDPOINT_URL": self.endpoint}

    def client(self, service):
        session = boto3.Session(toolchain.ACCESS_KEY, toolchain.SECRET_KEY, region_name=toolchain.REGION)
        config = Config(s3={"addressing_style": "path"}, proxies={})
        return session.client(service, endpoint_url=self.endpoint, config=config)

    def create_bucket(self):
        """Makes an empty bucket and returns its name."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client("s3").create_bucket(Bucket=name)
        return name

    @abstractmethod
    def _launch(self, folder):
        """The command, and the environment variables that it needs."""

    def _is_ready(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", self._health_path)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


class Minio(_AwsService):
    """S3 with real conditional writes."""

    _health_path = "/minio/health/cluster"

    def _launch(self, folder):
        command = [toolchain.minio(), "server", folder / "data", "--quiet", "--certs-dir", folder / "certs"]
        return [*command, "--address", f"127.0.0.1:{self.port}"], {
            "MINIO_ROOT_USER": toolchain.ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": toolchain.SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }


class Moto(_AwsService):
    """The rest of AWS: EC2, IAM, DynamoDB, KMS, STS and so on."""

    _health_path = "/moto-api/"

    def environment(self):
        # The AWS provider reads buckets through <account id>.<host>, which only resolves through a proxy.
        return super().environment() | {"HTTP_PROXY": self.endpoint, "HTTPS_PROXY": self.endpoint}

    def _launch(self, folder):
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)], {
            "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
            "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
        }
