"""Reads a saved plan, and refuses one that cannot be applied whole."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final, TypeVar

import msgspec
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from airflow_tofu.exceptions import InvalidPlanError, UnsupportedError
from airflow_tofu.hcl.constants import constant
from airflow_tofu.hcl.parser import parse_file
from airflow_tofu.plan.archive import LOCK_ENTRY, MODULES_ENTRY, PLAN_ENTRY, STATE_ENTRY, damaged, unpack_plan
from airflow_tofu.plan.model import (
    Action,
    BackendSettings,
    Change,
    Mode,
    ModuleSource,
    OutputChange,
    Plan,
    ProviderLock,
)
from airflow_tofu.plan.producer import Producer, identify_producer
from airflow_tofu.plan.wire import FunctionResultMessage, PlanMessage
from airflow_tofu.state.addresses import ModulePath, parse_instance, parse_provider
from airflow_tofu.state.file import CheckedObject, CheckResults, decode_state
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import to_python
from airflow_tofu.values.msgpack_codec import decode_msgpack, unpack_msgpack
from airflow_tofu.values.nesting import shallow_json, shallow_msgpack
from airflow_tofu.values.paths import Index, Path
from airflow_tofu.values.types import DYNAMIC
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import Value, null

_Meaning = TypeVar("_Meaning")

_FORMAT: Final = 3
_SHARED_ACTIONS: Final = {
    0: Action.NO_OP,
    1: Action.CREATE,
    2: Action.READ,
    3: Action.UPDATE,
    5: Action.DESTROY,
    6: Action.DESTROY_THEN_CREATE,
    7: Action.CREATE_THEN_DESTROY,
    8: Action.FORGET,
}
_ACTIONS: Final = {
    "tofu": _SHARED_ACTIONS | {9: Action.OPEN, 10: Action.FORGET_THEN_CREATE},
    "terraform": _SHARED_ACTIONS | {9: Action.CREATE_THEN_FORGET, 10: Action.FORGET_THEN_CREATE},
}
_UNSUPPORTED_FIELDS: Final = {
    "deferred_changes": "deferred changes",
    "state_store": "a `state_store`",
    "actions": "actions",
    "deferred_actions": "actions",
    "action_targets": "actions",
    "execution_graph": "the experimental execution engine",
}
_CHECK_KINDS: Final = {1: "resource", 2: "output", 3: "check", 4: "var"}
_CHECK_STATUSES: Final = {0: "unknown", 1: "pass", 2: "fail", 3: "error"}


class _ModuleRecord(msgspec.Struct, rename="pascal"):
    key: str
    dir: str


class _LockedProvider(msgspec.Struct):
    version: str
    hashes: list[str] = []


def read_plan(content: bytes, name: str, *, allow_errored: bool = False) -> Plan:
    """`content` is the plan file, already decrypted. `name` stands for it in messages.

    `allow_errored` accepts the partial plan that a failed `tofu plan` saves. Such a plan must never be applied.
    """
    entries = unpack_plan(content, name)
    try:
        message = PlanMessage.FromString(entries[PLAN_ENTRY])
        lock_file = entries.get(LOCK_ENTRY, b"")
        producer = identify_producer(message.producer_version, lock_file)
        if not allow_errored:
            _refuse_what_cannot_be_applied(message, producer, name)
        backend = message.backend
        outputs = [_output_change(item, producer) for item in message.outputs]
        return Plan(
            producer=producer,
            mode=Mode(message.mode),
            timestamp=message.timestamp,
            is_targeted=bool(message.targets or message.excludes),
            variables={item.name: _decode_variable(item) for item in message.variables},
            changes=[_change(item, producer) for item in message.changes],
            outputs={output.name: output.after for output in outputs},
            check_results=[_check_results(item, producer) for item in message.checks],
            backend=BackendSettings(backend.kind, _plain(backend.settings), backend.workspace),
            prior_state=decode_state(entries[STATE_ENTRY]),
            modules=_module_sources(entries),
            provider_locks=_provider_locks(lock_file),
            output_changes=outputs,
            drift=[_change(item, producer) for item in message.drift],
            relevant_attributes=[(item.address, _path(item.path)) for item in message.relevant_attributes],
            function_results=_decode_function_results(message) if producer.verifies_file_functions else {},
        )
    except (DecodeError, msgspec.DecodeError, UnicodeDecodeError, InvalidValueError) as error:
        raise damaged(name) from error
    except RecursionError:
        raise UnsupportedError(f"{name} holds a value that is nested hundreds of levels deep. Flatten it.") from None


def _refuse_what_cannot_be_applied(message: Any, producer: Producer, name: str) -> None:
    if message.errored:
        raise InvalidPlanError(f"{name} is incomplete, because planning failed. Fix the error and plan again.")
    for field, value in message.ListFields():
        if field.name in _UNSUPPORTED_FIELDS and value:
            raise UnsupportedError(f"{name} uses {_UNSUPPORTED_FIELDS[field.name]}. Apply it with {producer.command}.")
    if message.format != _FORMAT:
        raise _too_new(producer, f"format {message.format}")
    if message.mode not in {mode.value for mode in Mode}:
        raise _too_new(producer, f"mode {message.mode}")
    parts = [message]
    if producer.may_add_fields:
        parts += [part for item in (*message.changes, *message.outputs) for part in (item, item.change)]
        parts.append(message.backend)
    for part in parts:
        if unknown := UnknownFieldSet(part):
            raise _too_new(producer, f"field {unknown[0].field_number} of {part.DESCRIPTOR.name}")


def _too_new(producer: Producer, feature: str) -> UnsupportedError:
    return UnsupportedError(
        f"The plan was made by {producer} and holds {feature}, which this release does not know. "
        f"Upgrade airflow-tofu, or apply the plan with {producer.command}."
    )


def _action(change: Any, producer: Producer) -> Action:
    return _meaning(_ACTIONS[producer.command], change.action, "action", producer)


def _meaning(known: Mapping[int, _Meaning], code: int, subject: str, producer: Producer) -> _Meaning:
    if code not in known:
        raise _too_new(producer, f"{subject} {code}")
    return known[code]


def _side(change: Any, position: int) -> bytes:
    """The value before a change, at 0, or after it, at -1. One too deep to decode is refused now, not mid-run."""
    if not change.values:
        raise DecodeError("a change has no values")
    return shallow_msgpack(change.values[position].msgpack)


def _plain(encoded: Any) -> Any:
    return unpack_msgpack(encoded.msgpack)


def _decode_function_results(message: Any) -> dict[bytes, bytes]:
    items = map(FunctionResultMessage.FromString, message.ephemeral_names_or_function_hashes)
    return {item.call_hash: item.result_hash for item in items}


def _decode_variable(item: Any) -> Value:
    try:
        return decode_msgpack(item.value.msgpack, DYNAMIC, InvalidUtf8.REJECT)
    except UnicodeDecodeError:
        raise UnsupportedError(
            f'Variable "{item.name}" is not valid UTF-8, which is not supported. Pass binary data as Base64.'
        ) from None


def _change(item: Any, producer: Producer) -> Change:
    action = _action(item.change, producer)
    has_before = action not in (Action.CREATE, Action.NO_OP, Action.OPEN)
    return Change(
        address=parse_instance(item.address),
        deposed=item.deposed,
        provider=parse_provider(item.provider)[0],
        action=action,
        after=_side(item.change, -1) if action.has_new_value else b"",
        after_sensitive=[_path(path) for path in item.change.after_sensitive] if action.has_new_value else (),
        private=item.private,
        before=_side(item.change, 0) if has_before and item.change.values else b"",
        before_sensitive=[_path(path) for path in item.change.before_sensitive] if has_before else (),
        replace_paths=[_path(path) for path in item.replace_paths],
        reason=item.reason,
        moved_from=item.previous_address if item.previous_address != item.address else "",
        is_import=item.change.HasField("importing"),
    )


def _output_change(item: Any, producer: Producer) -> OutputChange:
    action = _action(item.change, producer)
    before = null() if action is Action.CREATE else decode_msgpack(_side(item.change, 0), DYNAMIC)
    after = null() if action.destroys else decode_msgpack(_side(item.change, -1), DYNAMIC)
    return OutputChange(item.name, action, before, after, item.sensitive)


def _path(path: Any) -> Path:
    steps: list[str | Index] = []
    for step in path.steps:
        if step.HasField("attribute"):
            steps.append(step.attribute)
        elif type(key := _plain(step.key)) in (str, int):
            steps.append(Index(key))
        else:
            break  # Only a set has other keys, and a set carries the marks of its elements.
    return tuple(steps)


def _check_results(item: Any, producer: Producer) -> CheckResults:
    def status(checked: Any) -> str:
        return _meaning(_CHECK_STATUSES, checked.status, "check status", producer)

    objects = [CheckedObject(each.address, status(each), tuple(each.messages)) for each in item.objects]
    kind = _meaning(_CHECK_KINDS, item.kind, "check kind", producer)
    return CheckResults(kind, item.address, status(item), objects or None)


def _module_sources(entries: Mapping[str, bytes]) -> dict[ModulePath, ModuleSource]:
    files: dict[str, dict[str, bytes]] = {}
    for entry, content in entries.items():
        folder, _, filename = entry.rpartition("/")
        files.setdefault(folder, {})[filename] = content
    return {
        tuple(filter(None, record.key.split("."))): ModuleSource(record.dir, files.get(f"tfconfig/m-{record.key}", {}))
        for record in msgspec.json.decode(shallow_json(entries[MODULES_ENTRY]), type=list[_ModuleRecord])
    }


def _provider_locks(lock_file: bytes) -> dict[str, ProviderLock]:
    locks = {}
    for block in parse_file(lock_file, LOCK_ENTRY).content({"provider": 1})[1]:
        if block.type == "provider":
            settings = {name: to_python(constant(item.expression)) for name, item in block.body.content({})[0].items()}
            locked = msgspec.convert(settings, _LockedProvider)
            locks[block.labels[0]] = ProviderLock(locked.version, locked.hashes)
    return locks
