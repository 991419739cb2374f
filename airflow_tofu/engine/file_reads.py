"""Journals what named values read from the disk, so that they are the same after a resume on any host.

The result of a call that returns no file content, such as `fileexists` or `filesha256`, is always journaled. The
journal is beside the state, where OpenTofu stores no files, so content is journaled only if it is not secret and a step
of the plan may overwrite it. Other content is read again after a resume and must match a digest.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Final, NamedTuple

from airflow_tofu.config.credential_files import is_credential_file
from airflow_tofu.config.model import Module
from airflow_tofu.config.reachability import (
    NamedValue,
    ScopedExpression,
    compute_closure,
    iter_consumer_expressions,
    iter_provider_expressions,
    iter_resource_expressions,
)
from airflow_tofu.config.references import ValueKind
from airflow_tofu.engine.planned_files import hash_secret
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ConfigurationError, InconsistentPlanError
from airflow_tofu.graph.steps import Step
from airflow_tofu.hcl.functions.files import pathexpand
from airflow_tofu.hcl.static import function_calls, is_sensitive_call
from airflow_tofu.state import addresses
from airflow_tofu.state.addresses import ModuleInstance, module_path, qualify
from airflow_tofu.values.msgpack_codec import encode_msgpack
from airflow_tofu.values.paths import all_marks, is_wholly_known
from airflow_tofu.values.secrets import iter_credentials
from airflow_tofu.values.types import BOOL, DYNAMIC
from airflow_tofu.values.value import EPHEMERAL, Value, boolean, null, object_of, string, tuple_of

_METADATA_FUNCTIONS: Final = ("fileexists", "fileset", "filemd5", "filesha", "filebase64sha")
"""Name prefixes of the functions that read the disk but return no file content."""
_FILE_FUNCTIONS: Final = ("file", "templatefile")
"""Name prefixes of the functions whose first argument is a path."""
_DIGEST_LENGTH: Final = 8
"""In hexadecimal digits."""
_MAX_CONTENT_LENGTH: Final = 1 << 20
"""Longer content, such as a build artifact, is not journaled."""
_FAILED: Final = object_of({})


class _ContentPolicy(Enum):
    """What the journal holds of the file content that a value reads."""

    NOTHING = auto()
    """No change or output reads the value. If it configures a provider, a resume must see rotated credentials."""
    SECRET_DIGEST = auto()
    DIGEST = auto()
    CONTENT = auto()


class _Call(NamedTuple):
    key: str
    """Identifies the call among those of one value: its function, its first argument, and a sequence number."""
    function: str
    path: str | None
    marks: int
    """Those of the arguments."""


class FileReads:
    def __init__(self, work: Workshop, steps: Sequence[Step]) -> None:
        self._work = work
        self._steps = steps
        self._results: dict[str, dict[str, Value | None]] = {}
        """By value and call, because the evaluator drops its own results when an ephemeral resource closes."""

    def open_log(self, module: ModuleInstance, kind: ValueKind, name: str) -> _ReadLog:
        address = qualify(module, f"{kind}.{name}")
        policy = self._choose_policy(module, kind, name)
        return _ReadLog(self._work, address, policy, self._results.setdefault(address, {}))

    def _choose_policy(self, module: ModuleInstance, kind: ValueKind, name: str) -> _ContentPolicy:
        if kind == "var" or kind == "local" or kind == "output":
            value = NamedValue(module_path(module), kind, name)
            if value not in self._values_in_use:
                return _ContentPolicy.NOTHING
            if value in self._secret_values:
                return _ContentPolicy.SECRET_DIGEST
        elif kind != "instances" or name.startswith((f"{addresses.EPHEMERAL}.", "provider[")):
            return _ContentPolicy.NOTHING
        return _ContentPolicy.CONTENT if self._has_writer else _ContentPolicy.DIGEST

    @cached_property
    def _has_writer(self) -> bool:
        return any(map(self._work.files.is_writer, self._steps))

    @cached_property
    def _values_in_use(self) -> set[NamedValue]:
        return compute_closure(iter_consumer_expressions(self._work.loaded.root, includes_ephemerals=False)).values

    @cached_property
    def _secret_values(self) -> set[NamedValue]:
        root = self._work.loaded.root
        expressions = [expression for module in root.walk() for expression in _iter_secret_expressions(module)]
        return compute_closure([*iter_provider_expressions(root), *expressions]).values


class _ReadLog:
    """The memo maps each call to `{result = ...}`, to `{digest = ..., is_secret = ...}`, or to `{}` if it failed."""

    def __init__(
        self, work: Workshop, address: str, policy: _ContentPolicy, committed: dict[str, Value | None]
    ) -> None:
        self._work = work
        self._address = address
        self._memo_name = f"reads of {address}"
        self._policy = policy
        self._committed = committed
        has_memo = self._memo_name in work.journal.history.memos
        self._journaled: dict[str, Value] = work.journal.settle(self._memo_name, null()).data if has_memo else {}
        self._call_counts: Counter[tuple[str, str]] = Counter()
        self._current_call: _Call | None = None
        self._results: list[tuple[_Call, Value | None]] = []

    def replay(self, function: str, arguments: Sequence[Value]) -> Value | None:
        self._current_call = None
        marks = all_marks(tuple_of(arguments))
        if marks & EPHEMERAL:
            return None
        function = function.removeprefix("core::")
        subject = tuple_of(arguments[:1])
        identity = (function, "" if all_marks(subject) else _compute_digest(subject))
        self._call_counts[identity] += 1
        key = f"{' '.join(identity)} {self._call_counts[identity]}"
        if key in self._committed:
            result = self._committed[key]
        elif key in self._journaled and "digest" not in self._journaled[key].data:
            result = self._journaled[key].data.get("result")
        else:
            path = arguments[0].data if function.startswith(_FILE_FUNCTIONS) and arguments else None
            self._current_call = _Call(key, function, path if isinstance(path, str) else None, marks)
            return None
        if result is None:
            raise ConfigurationError(f"{function}() failed when {self._address} was first evaluated")
        return result

    def record(self, result: Value | None) -> None:
        if (call := self._current_call) is None or (result and not is_wholly_known(result)):
            return
        expected = self._journaled.get(call.key)
        if expected and (
            result is None or expected != self._encode_digest(call, result, expected.data["is_secret"].data)
        ):
            source = call.path if call.path and not call.marks else f"The input of {call.function}()"
            raise InconsistentPlanError(
                f"{source} is missing, or has changed since {self._address} was evaluated, and the journal does not "
                "hold its content. Restore it, or make a new plan."
            )
        self._results.append((call, result))

    def commit(self, marks: int) -> None:
        self._committed.update((call.key, result) for call, result in self._results)
        outcomes = {
            call.key: outcome
            for call, result in self._results
            if (outcome := self._encode_outcome(call, result, marks))
        }
        if outcomes:
            self._work.journal.settle(self._memo_name, object_of(outcomes))

    def _encode_outcome(self, call: _Call, result: Value | None, value_marks: int) -> Value | None:
        is_metadata = call.function.startswith(_METADATA_FUNCTIONS) or (result is not None and result.type is BOOL)
        if not is_metadata and (self._policy is _ContentPolicy.NOTHING or value_marks & EPHEMERAL):
            return None
        if result is None:
            return _FAILED
        is_marked = bool(call.marks or all_marks(result))
        if not is_marked and (is_metadata or (not value_marks and self._may_store_content(call, result))):
            return object_of({"result": result})
        is_secret = is_marked or bool(value_marks) or self._policy is _ContentPolicy.SECRET_DIGEST
        if is_secret and call.path is None:
            return None  # Such a result follows from the arguments, and a slow hash for each call would be too costly.
        return self._encode_digest(call, result, is_secret or self._is_private(call, result))

    def _encode_digest(self, call: _Call, result: Value, is_secret: bool) -> Value:
        """A secret gets a slow hash. It covers a template rather than its result, so that all instances share it."""
        if not is_secret:
            digest = _compute_digest(result)
        else:
            is_template = call.function == "templatefile"
            source = self._locate_file(call).read_bytes() if is_template else encode_msgpack(result, DYNAMIC)
            digest = hash_secret(hashlib.sha256(source).digest(), self._work.loaded.digest)
        return object_of({"digest": string(digest), "is_secret": boolean(is_secret)})

    def _may_store_content(self, call: _Call, result: Value) -> bool:
        is_too_long = isinstance(result.data, str) and len(result.data) > _MAX_CONTENT_LENGTH
        return self._policy is _ContentPolicy.CONTENT and not is_too_long and not self._is_private(call, result)

    def _is_private(self, call: _Call, result: Value) -> bool:
        """Return whether `call` read credentials, or a file of the host rather than of the configuration."""
        if call.path is None:
            return False
        path = self._locate_file(call)
        if not path.is_relative_to(self._work.loaded.working_dir) or is_credential_file(path):
            return True
        return isinstance(result.data, str) and any(iter_credentials(result.data[:_MAX_CONTENT_LENGTH]))

    def _locate_file(self, call: _Call) -> Path:
        assert call.path is not None
        return self._work.loaded.working_dir / pathexpand(call.path)


def _iter_secret_expressions(module: Module) -> Iterator[ScopedExpression]:
    """Yield the expressions in `module` whose operands may be secrets, although those have no marks themselves."""
    expressions = [
        *(output.value for output in module.outputs.values() if output.marks and module.parent),
        *(
            argument
            for name, call in module.calls.items()
            for variable, argument in call.arguments.items()
            if module.children[name].variables[variable].marks
        ),
    ]
    candidates = [*module.locals.values()]
    for block in module.resources.values():
        own_expressions = [
            expression for scope, expression in iter_resource_expressions(module, block) if scope is module
        ]
        (expressions if block.address.mode == addresses.EPHEMERAL else candidates).extend(own_expressions)
        # The schema is not available here, but providers name write-only arguments by convention.
        expressions += [
            item.expression for name, item in block.arguments.content({})[0].items() if name.endswith("_wo")
        ]
    calls = (call for candidate in candidates for call in function_calls(candidate))
    expressions += [call for call in calls if is_sensitive_call(call)]
    return ((module, expression) for expression in expressions)


def _compute_digest(value: Value) -> str:
    return hashlib.sha256(encode_msgpack(value, DYNAMIC)).hexdigest()[:_DIGEST_LENGTH]
