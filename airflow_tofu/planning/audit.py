"""One small record for each run, kept beside the state for good. It holds no values."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

from airflow_tofu.backends.base import Backend
from airflow_tofu.encryption.cipher import EncryptionError
from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import CorruptRecordError
from airflow_tofu.planning.audit_storage import THREAD_COUNT, compact_records, create_record, iter_records
from airflow_tofu.planning.audit_storage import AuditRecord as AuditRecord

_SEARCHED: Final = 100

_logger = logging.getLogger(__name__)


def write_audit(backend: Backend, record: AuditRecord) -> None:
    """Store `record`, then compact older records. A failed compaction is only logged."""
    create_record(backend, record)
    try:
        compact_records(backend)
    except TofuError as error:
        _logger.warning("Audit records were not compacted, and a later run will try again. %s", error)


def read_audit(backend: Backend, last: int) -> list[AuditRecord]:
    """The `last` readable records, the newest first."""
    return list(islice(_skip_unreadable(iter_records(backend, batch_size=THREAD_COUNT)), max(last, 0)))


def last_to_reconcile(backend: Backend) -> str | None:
    """The name of the stack that most recently brought the state in line with itself, or found it so."""
    for record in _skip_unreadable(islice(iter_records(backend, batch_size=1), _SEARCHED)):
        if record.action == "apply" and record.outcome.startswith(("applied", "no changes")):
            return record.stack
    return None


def _skip_unreadable(results: Iterable[AuditRecord | TofuError]) -> Iterator[AuditRecord]:
    """Skip what is corrupt or undecryptable, with one warning. Raise for a newer format or a failed request."""
    has_warned = False
    for result in results:
        if isinstance(result, AuditRecord):
            yield result
        elif not isinstance(result, CorruptRecordError | EncryptionError):
            raise result
        elif not has_warned:
            has_warned = True
            _logger.warning("Unreadable audit records are skipped, and stay in the backend. The newest: %s", result)
