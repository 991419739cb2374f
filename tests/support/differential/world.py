"""One side of a comparison: a working directory, a bucket and servers of its own."""

import json
import re
from contextlib import ExitStack, contextmanager

from tests.support.differential.appliers import variable_arguments
from tests.support.differential.snapshots import effect_lines, file_lines, state_lines
from tests.support.effects import EffectServer
from tests.support.services import Moto
from tests.support.workspace import PlanError, Workspace

# Long enough that two effects which are wrongly started together overlap.
_LATENCY = 0.02
# The commands are short, so collecting garbage is wasted on them.
_GO_SETTINGS = {"GOGC": "off", "GOMEMLIMIT": "1GiB"}
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@contextmanager
def open_world(case, binary, path, minio):
    with ExitStack() as stack:
        server = stack.enter_context(EffectServer(_LATENCY))
        environment = stack.enter_context(Moto()).environment() if case.aws else {}
        yield World(case, Workspace(path, minio, binary=binary, environment=environment | server.environment()), server)


class World:
    def __init__(self, case, workspace, server):
        self.workspace = workspace
        self._server = server
        self._environment = workspace.environment | _GO_SETTINGS | {"TF_VAR_bucket": workspace.bucket}
        self._variables = {}
        self._random = re.compile("|".join([_UUID, *case.random]))
        self._aliases = {}
        self._own_names = {
            str(workspace.path): "<working directory>",
            workspace.bucket: "<bucket>",
            server.endpoint: "<effect server>",
            workspace.environment["AWS_ENDPOINT_URL"]: "<aws>",
        }

    def set_up(self, stage):
        workspace = self.workspace
        workspace.environment = self._environment | stage.environment
        for name in stage.remove:
            (workspace.path / name).unlink()
        self._variables |= stage.variables
        files = stage.files()
        workspace.write(files | {"case.auto.tfvars.json": json.dumps(self._variables)})
        for name, fields in stage.objects.items():
            self._server.put(name, **fields)
        if files or stage.remove:
            workspace.init()
        if stage.workspace:
            workspace.tofu("workspace", "select", "-or-create", stage.workspace)
        for command in stage.commands:
            workspace.tofu(*command)

    def plan(self, stage):
        """Returns the path of the stage's saved plan."""
        return self.workspace.plan(*stage.plan, *variable_arguments(stage.ephemeral))

    def apply(self, stage, plan, applier):
        """Returns the applier's outcome and the effects that it had."""
        for label in stage.fail:
            self._server.fail(label)
        for label, seconds in stage.delay.items():
            self._server.delay(label, seconds)
        earlier = len(self._server.effects)
        outcome = applier(self.workspace, plan, stage.ephemeral)
        self._server.heal()
        return outcome, self._server.effects[earlier:]

    def snapshot(self, stage, effects):
        """Lines of text, by aspect, that must be equal in both worlds after an apply."""
        workspace = self.workspace
        aspects = {
            "state": state_lines(workspace.state(), self._random),
            "effects": effect_lines(effects),
            "files": file_lines(workspace.path),
            "lock": ["locked"] if workspace.is_locked() else [],
        }
        # Last, because a plan can have effects and write files too.
        aspects["next plan"] = self._next_plan(stage)
        return {aspect: [self._anonymous(line) for line in lines] for aspect, lines in aspects.items()}

    def _next_plan(self, stage):
        try:
            changes = self.workspace.planned_changes("-lock=false", *variable_arguments(stage.ephemeral))
        except PlanError as error:
            # What made an apply fail is often known to the next plan.
            return [f"error: {summary}" for summary in error.summaries]
        return [f"{action} {address}" for address, action in changes]

    def _anonymous(self, line):
        for name, placeholder in self._own_names.items():
            line = line.replace(name, placeholder)
        # Numbered by first appearance, and kept across stages, so equal lines mean a one-to-one mapping.
        return self._random.sub(
            lambda found: self._aliases.setdefault(found[0], f"<random {len(self._aliases)}>"), line
        )
