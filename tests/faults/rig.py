"""One saved plan that can be applied again and again from the same start, with a fault at any of its moments.

A moment is a write to S3 or a call that changes an object. The fault strikes once that has taken effect.
"""

import json
import os
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from tests.support.effects import EffectServer, restapi_object
from tests.support.relay import LOSE_REPLY, Relay, s3_error
from tests.support.workspace import KEY, Workspace

KINDS = ("kill", "terminate", "lost reply", "error", "timeout", "outage")
LEASE_KEY = f"{KEY}.airflow-tofu/runner/lease"
_REPLIES = {
    "error": s3_error(500, "InternalError"),
    "timeout": s3_error(400, "RequestTimeout"),
    "outage": s3_error(503, "ServiceUnavailable"),
}
_BEFORE = "".join(restapi_object(name) for name in ("gone", "swapped", "rebuilt")) + restapi_object("old", size="1")
_AFTER = (
    restapi_object("swapped", "lifecycle { create_before_destroy = true }")
    + restapi_object("rebuilt")
    + restapi_object("renamed", name='"old"', size="2", parent="restapi_object.swapped.id")
    + "moved {\n  from = restapi_object.old\n  to = restapi_object.renamed\n}\n"
    + restapi_object("new", 'provisioner "local-exec" { command = "echo ran >> provisioned" }')
    + restapi_object("many", "count = MANY", name='"many${count.index}"', parent="restapi_object.new.id")
    + 'output "new" { value = restapi_object.new.id }\n'
)
_MOST_ROUNDS = 6


@dataclass(frozen=True)
class Fault:
    kind: str
    moment: int
    delay: float = 0
    """For a signal: how long after the moment."""
    counts_writes: bool = True
    """Otherwise only calls are moments, which `tofu` shares with us."""


@dataclass
class Damage:
    lost: set = field(default_factory=set)
    """Objects that state lacks or wrongly has, and that nothing warns of."""
    duplicates: int = 0
    stuck_locks: int = 0
    doubts: Counter = field(default_factory=Counter)
    """By the kind of call."""


class Rig:
    def __init__(self, folder, minio, *, many, parallelism, latency=0.0):
        self._stack = ExitStack()
        self.effects = self._stack.enter_context(EffectServer(latency))
        self.relay = self._stack.enter_context(Relay(minio))
        # With no retries in boto3, every fault reaches our own code.
        backend = {"endpoints": {"s3": self.relay.endpoint}, "max_retries": 1}
        environment = self.effects.environment() | {"XDG_STATE_HOME": str(folder / "state")}
        self.workspace = Workspace(folder / "workspace", minio, environment=environment, backend=backend)
        self.moments = 0
        self._parallelism = parallelism
        self._plan = "saved.tfplan"
        self._s3 = minio.client("s3")
        self._created = ["swapped", "rebuilt", "new", *(f"many{index}" for index in range(many))]
        self._counting = threading.Lock()

        workspace = self.workspace
        workspace.write({"main.tf": _BEFORE})
        workspace.init()
        workspace.tofu("apply", "-auto-approve")
        workspace.write({"main.tf": _AFTER.replace("MANY", str(many))})
        workspace.plan("-replace=restapi_object.swapped", "-replace=restapi_object.rebuilt")
        self._start = (workspace.stored(KEY), dict(self.effects.objects))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def reset(self):
        for key in self.workspace.stored_keys():
            self._s3.delete_object(Bucket=self.workspace.bucket, Key=key)
        self._s3.put_object(Bucket=self.workspace.bucket, Key=KEY, Body=self._start[0])
        self.effects.reset(self._start[1])
        self.relay.requests.clear()
        self._plan = "saved.tfplan"
        self.workspace.environment.pop("AIRFLOW_TOFU_LEASE_SECONDS", None)
        (self.workspace.path / "provisioned").write_text("")

    def apply(self, fault=None):
        """Whether the fault struck before the command had ended."""
        return self._run(["airflow-tofu", "apply", "saved.tfplan", "--parallelism", str(self._parallelism)], fault)

    def apply_with_tofu(self, fault):
        return self._run([self.workspace.binary, "apply", f"-parallelism={self._parallelism}", "saved.tfplan"], fault)

    def damage_record(self, chance):
        """Truncate any journal record, or delete any but the last. Return whether there was one."""
        keys = [key for key in self.workspace.stored_keys() if "/journal/" in key]
        if not keys:
            return False
        key = chance.choice(keys)
        if key != keys[-1] and chance.random() < 0.5:
            self.workspace.delete_object(key)
        else:
            content = self.workspace.stored(key)
            self.workspace.put_object(key, content[: chance.randrange(len(content))])
        return True

    def lose_lease(self, chance):
        """Delete or truncate the lease. Return whether there was one."""
        if LEASE_KEY not in self.workspace.stored_keys():
            return False
        if chance.random() < 0.5:
            self.workspace.delete_object(LEASE_KEY)
        else:
            self.workspace.put_object(LEASE_KEY, self.workspace.stored(LEASE_KEY)[:20])
        # Without the lease, a lock's runner is waited for even if it is dead.
        self.workspace.environment["AIRFLOW_TOFU_LEASE_SECONDS"] = "3"
        return True

    def finish(self, damage, *, recovers_first):
        """Does what the runbook says until the plan is applied, and notes what was wrong on the way."""
        for round_ in range(_MOST_ROUNDS):
            if not (recovers_first and round_ == 0) and self._command("apply", check=False).returncode == 0:
                break
            if recovers_first and round_ == 0:
                self._command("recover")
            status = json.loads(self._command("status", "--format", "json").stdout)
            assert not status["failed"] or round_ == 0, status
            damage.stuck_locks += self.workspace.is_locked()
            if "journal beside" in status["objection"]:
                self._finish_with_new_plan(status, damage)
                return
            damage.lost |= self._unaccounted(status)
            self._resolve(status, damage)
        else:
            raise AssertionError(f"The plan does not finish: {status}")
        damage.stuck_locks += self.workspace.is_locked()
        damage.lost |= self.stored_objects().keys() ^ self.effects.objects.keys()
        damage.duplicates += self._duplicates(provisions=1 + damage.doubts["provision"])
        assert self.stored_objects() == self.effects.objects
        assert self.effects.objects["old-1"]["size"] == 2
        assert sorted(item["name"] for item in self.effects.objects.values()) == sorted(["old", *self._created])
        assert self.workspace.state()["outputs"]["new"]["value"] == "new-1"

    def _finish_with_new_plan(self, status, damage):
        """Follow the advice for a damaged journal. The new plan may replace a tainted object, so calls can repeat."""
        for address, object_id in self._inspect_doubts(status, damage):
            if object_id and object_id not in self.stored_objects():
                if self._command("resolve", address, "--import", f"/objects/{object_id}", check=False).returncode == 0:
                    continue
                del self.effects.objects[object_id]
            self._command("resolve", address, "--retry")
        self._drop_destroyed_objects()
        self._plan = self.workspace.plan(out="new.tfplan").name
        self._command("apply")
        names = Counter(item["name"] for item in self.effects.objects.values())
        damage.stuck_locks += self.workspace.is_locked()
        damage.lost |= self.stored_objects().keys() ^ self.effects.objects.keys()
        damage.duplicates += names.total() - len(names)
        assert sorted(names) == sorted(["old", *self._created])
        assert self.workspace.is_converged()

    def _drop_destroyed_objects(self):
        """A refresh would do this after a lost destroy result, but restapi keeps a missing object with an empty id."""
        destroyed = {effect.id for effect in self.effects.effects if effect.action == "destroy"}
        state = json.loads(self.workspace.stored(KEY))
        for resource in state["resources"]:
            resource["instances"] = [
                item for item in resource["instances"] if item["attributes"]["id"] not in destroyed
            ]
        self.workspace.put_object(KEY, json.dumps(state))

    def finish_with_tofu(self, damage):
        """As its users must: force the lock, plan again and apply."""
        damage.lost |= self.effects.objects.keys() - self.stored_objects().keys()
        damage.stuck_locks += self.workspace.is_locked()
        self._s3.delete_object(Bucket=self.workspace.bucket, Key=f"{KEY}.tflock")
        self.workspace.tofu("apply", "-auto-approve")
        damage.duplicates += sum(max(0, self.effects.count(f"create {name}") - 1) for name in self._created)

    def stored_objects(self):
        instances = [item for resource in self.workspace.state()["resources"] for item in resource["instances"]]
        return {item["attributes"]["id"]: json.loads(item["attributes"]["api_response"]) for item in instances}

    def _unaccounted(self, status):
        """A destroy that may or may not have happened is pending, and a create is in doubt."""
        in_doubt = {self._name(step) for step in status["in_doubt"]}
        undestroyed = {
            self._name(step) for step in [*status["pending"], *status["failed"]] if step.startswith("destroy")
        }
        stored, real = self.stored_objects(), self.effects.objects
        return {
            *(key for key in real.keys() - stored.keys() if real[key]["name"] not in in_doubt),
            *(key for key in stored.keys() - real.keys() if stored[key]["name"] not in undestroyed),
        }

    def _resolve(self, status, damage):
        for address, object_id in self._inspect_doubts(status, damage):
            self._command("resolve", address, *(["--import", f"/objects/{object_id}"] if object_id else ["--retry"]))

    def _inspect_doubts(self, status, damage):
        """Count each in-doubt operation, and yield its address and the id of the object that it created, if any."""
        for step in status["in_doubt"]:
            address, name = step.partition(" ")[2], self._name(step)
            is_provision = any(f"{address} is in doubt: its provisioners" in doubt for doubt in status["doubts"])
            damage.doubts["provision" if is_provision else "create"] += 1
            made = [effect.id for effect in self.effects.effects if effect.label == f"create {name}"]
            yield address, made[0] if made and not is_provision else None

    def _duplicates(self, provisions):
        ran = (self.workspace.path / "provisioned").read_text().count("ran")
        assert ran >= 1
        repeats = Counter(label for label in self.effects.writes() if not label.startswith("update"))
        return sum(count - 1 for count in repeats.values()) + max(0, ran - provisions)

    def _name(self, step):
        return step.split()[1].removeprefix("restapi_object.").replace("[", "").replace("]", "")

    def _command(self, name, *arguments, check=True):
        result = self.workspace.run("airflow-tofu", name, self._plan, *arguments, check=check)
        assert "Traceback" not in result.stdout, result.stdout
        assert "met an unexpected" not in result.stdout, result.stdout
        return result

    def _run(self, command, fault):
        self.moments, struck, launched = 0, threading.Event(), threading.Event()

        def is_the_moment():
            with self._counting:
                self.moments += 1
                return fault is not None and self.moments == fault.moment

        def signal_it():
            launched.wait()
            time.sleep(fault.delay)
            if process.poll() is None:
                struck.set()
                with suppress(ProcessLookupError):
                    # The whole group, as a lost host takes `tofu`'s providers with it.
                    os.killpg(process.pid, signal.SIGKILL) if fault.kind == "kill" else process.terminate()

        def strike():
            if fault.kind in ("kill", "terminate"):
                threading.Thread(target=signal_it).start() if fault.delay else signal_it()
            elif fault.kind == "outage":
                self.relay.inject(lambda request: struck.set() or True, _REPLIES["outage"], times=10_000)
            else:
                is_write = lambda request: request.method != "GET" and (struck.set() or True)  # noqa: E731
                self.relay.inject(is_write, _REPLIES.get(fault.kind, LOSE_REPLY))

        def on_write(request):
            return request.method in ("PUT", "DELETE") and (fault is None or fault.counts_writes) and is_the_moment()

        self.effects.on_effect = lambda effect: effect.action != "read" and is_the_moment() and strike()
        self.relay.inject(on_write, None, meanwhile=strike)
        with subprocess.Popen(
            command,
            cwd=self.workspace.path,
            env=self.workspace.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            launched.set()
            output = process.communicate(timeout=300)[0]
        self.relay.faults.clear()
        self.effects.on_effect = lambda effect: None
        self._wait_for_calls_to_end()
        assert "Traceback" not in output, output
        assert "met an unexpected" not in output, output
        return struck.is_set()

    def _wait_for_calls_to_end(self):
        """What a person sees when they look is no longer changing."""
        seen = None
        while seen != len(self.effects.effects):
            seen = len(self.effects.effects)
            time.sleep(0.1)
