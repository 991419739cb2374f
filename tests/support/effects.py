"""A loopback API for the real restapi provider. It records every effect, and fails, delays or holds chosen ones.

With `server.environment()` set, this needs no provider block (`restapi_object` writes it for you):

    resource "restapi_object" "b" {
      path                    = "/objects"
      data                    = jsonencode({ name = "b", parent = restapi_object.a.id })
      ignore_server_additions = true
    }

Every object has a `name`. The server adds values that a plan cannot know, but that are the same in every run: `id` is
"b-1" for the first object named b, `api_data.revision` counts its writes, and `api_data.token` is "b-1.r1". Effects
are chosen by label: "create b", "update b", "destroy b" or "read b".
"""

import json
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_ACTIONS = {"POST": "create", "PUT": "update", "DELETE": "destroy", "GET": "read"}
INJECTED_FAILURE = "injected-failure"


def restapi_object(label, body="", **fields):
    """A resource block. `fields` are HCL expressions for its data, and `body` is any more HCL, such as `count = 2`."""
    data = ", ".join(f"{key} = {expression}" for key, expression in ({"name": f'"{label}"'} | fields).items())
    lines = ['path = "/objects"', f"data = jsonencode({{ {data} }})", "ignore_server_additions = true"]
    indented = "".join(f"  {line}\n" for line in [*lines, *body.splitlines()])
    return f'resource "restapi_object" "{label}" {{\n{indented}}}\n'


@dataclass
class Effect:
    action: str
    name: str
    id: str | None
    data: dict | None
    bearer_token: str | None
    started: float
    ended: float | None = None
    failed: bool = False

    @property
    def label(self):
        return f"{self.action} {self.name}"


class EffectServer:
    def __init__(self, latency=0.0):
        """`latency` is how many seconds every write takes."""
        self.effects = []
        self.objects = {}
        self.on_effect = lambda effect: None
        """Called once a request is carried out, before its reply."""
        self._latency = latency
        self._creations = Counter()
        self._failures = {}
        self._delays = {}
        self._held = set()
        self._changed = threading.Condition()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.api = self
        self.endpoint = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.heal()
        self._http.shutdown()
        self._http.server_close()

    def environment(self):
        """The variables that point the restapi provider here."""
        return {"REST_API_URI": self.endpoint, "REST_API_WRO": "true", "REST_API_TIMEOUT": "600"}

    def fail(self, label, *, times=float("inf"), message=INJECTED_FAILURE):
        """Refuses the request, changing nothing. The provider's error quotes `message`."""
        self._failures[label] = (times, message)

    def delay(self, label, seconds):
        self._delays[label] = seconds

    def hold(self, label):
        """Carries the request out but keeps the reply back until `release`: the moment to kill a client."""
        self._held.add(label)

    def release(self, label):
        with self._changed:
            self._held.discard(label)
            self._changed.notify_all()

    def heal(self):
        """Ends every failure, delay and hold."""
        with self._changed:
            self._failures.clear()
            self._delays.clear()
            self._held.clear()
            self._changed.notify_all()

    def wait_for(self, label, *, count=1, timeout=60):
        """Returns once `count` such requests have arrived, answered or not."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.count(label) >= count, timeout):
                raise TimeoutError(f"No {label!r} within {timeout} s; saw {[each.label for each in self.effects]}")

    def count(self, label):
        """How many such requests have arrived, failed ones included."""
        return sum(effect.label == label for effect in self.effects)

    def writes(self):
        """The labels of the creates, updates and destroys that took effect, in order of arrival."""
        return [effect.label for effect in self.effects if effect.action != "read" and not effect.failed]

    def put(self, name, **fields):
        """Behind the provider's back, changes the newest object of this name or makes one. Returns its id."""
        with self._changed:
            newest = f"{name}-{self._creations[name]}"
            object_id = newest if newest in self.objects else self._new_id(name)
            self._store(object_id, self.objects.get(object_id, {"name": name}) | fields)
            return object_id

    def reset(self, objects):
        """Starts afresh, with these objects."""
        with self._changed:
            self.effects, self.objects = [], dict(objects)
            self._creations = Counter(item["name"] for item in objects.values())

    def serve(self, method, object_id, data, bearer_token):
        """The status and the body of the reply to one request."""
        action = _ACTIONS[method]
        with self._changed:
            if action == "read" and object_id is None:
                return 200, list(self.objects.values())
            name = data["name"] if action == "create" else object_id.rpartition("-")[0]
            effect = Effect(action, name, object_id, data, bearer_token, started=time.monotonic())
            self.effects.append(effect)
            reply = self._carry_out(effect)
            self.on_effect(effect)
            self._changed.notify_all()
            self._changed.wait_for(lambda: effect.label not in self._held)
        time.sleep(self._delays.get(effect.label, 0 if action == "read" else self._latency))
        effect.ended = time.monotonic()
        return reply

    def _carry_out(self, effect):
        times, message = self._failures.get(effect.label, (0, ""))
        if times > 0:
            self._failures[effect.label] = (times - 1, message)
            effect.failed = True
            # Not a 5xx: the provider would replace the body with a message of its own.
            return 400, {"error": message}
        if effect.action == "create":
            effect.id = self._new_id(effect.name)
        elif effect.id not in self.objects:
            effect.failed = True
            return 404, {"error": "no such object"}
        if effect.action == "destroy":
            return 200, self.objects.pop(effect.id)
        if effect.action != "read":
            self._store(effect.id, effect.data)
        return 200, self.objects[effect.id]

    def _new_id(self, name):
        self._creations[name] += 1
        return f"{name}-{self._creations[name]}"

    def _store(self, object_id, data):
        revision = self.objects.get(object_id, {}).get("revision", 0) + 1
        self.objects[object_id] = data | {"id": object_id, "revision": revision, "token": f"{object_id}.r{revision}"}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def _respond(self):
        object_id = unquote(urlsplit(self.path).path).removeprefix("/objects").removeprefix("/")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, reply = self.server.api.serve(
            self.command, object_id or None, json.loads(sent or "null"), token or None
        )
        body = json.dumps(reply, sort_keys=True).encode()
        # Tests kill clients on purpose.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = _respond

    def log_message(self, *arguments):
        """Requests are in `effects`; keep them off standard error."""
