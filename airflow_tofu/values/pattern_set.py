"""Multi-pattern substring search that accepts new patterns between searches."""

from __future__ import annotations

import threading
from bisect import bisect_right, insort
from collections.abc import Callable, Iterator
from os.path import commonprefix
from typing import Final

MAX_PATTERN_LENGTH: Final = 256
"""Bounds the work at each index of a text, which keeps a search linear in the text's length."""
_PREFIX_LENGTH: Final = 5


class PatternSet:
    """Patterns in sorted buckets, keyed by prefix. A search bisects one bucket per candidate index. Thread-safe."""

    def __init__(self) -> None:
        self._buckets: dict[str, list[str]] = {}
        self._prefix_lengths: frozenset[int] = frozenset()
        self._lock = threading.Lock()

    def add_pattern(self, pattern: str) -> None:
        """Add a new `pattern` of 1 to `MAX_PATTERN_LENGTH` characters."""
        prefix = pattern[:_PREFIX_LENGTH]
        with self._lock:
            insort(self._buckets.setdefault(prefix, []), pattern)
            if len(prefix) not in self._prefix_lengths:
                self._prefix_lengths |= {len(prefix)}

    def find_matches(self, text: str, is_accepted: Callable[[int, str], bool]) -> Iterator[tuple[int, str]]:
        """Yield `(index, pattern)`, unordered, including the longest pattern at each index that `is_accepted`."""
        buckets = self._buckets
        for length in self._prefix_lengths:
            for index in range(len(text) - length + 1):
                if bucket := buckets.get(text[index : index + length]):
                    pattern = self._find_longest_prefix(bucket, text[index : index + MAX_PATTERN_LENGTH])
                    while pattern and not is_accepted(index, pattern):
                        pattern = self._find_longest_prefix(bucket, pattern[:-1])
                    if pattern:
                        yield index, pattern

    def _find_longest_prefix(self, bucket: list[str], window: str) -> str:
        """Return the longest pattern in `bucket` that `window` starts with, or an empty string."""
        with self._lock:
            while index := bisect_right(bucket, window):
                predecessor = bucket[index - 1]
                if window.startswith(predecessor):
                    return predecessor
                window = commonprefix([window, predecessor])  # noqa: RUF071 (these are not paths)
        return ""


def split_pattern(text: str) -> list[str]:
    """Split `text` into patterns that cover it. The last one overlaps its predecessor, so that none is short."""
    if len(text) <= MAX_PATTERN_LENGTH:
        return [text]
    last_start = len(text) - MAX_PATTERN_LENGTH
    starts = (*range(0, last_start, MAX_PATTERN_LENGTH), last_start)
    return [text[start : start + MAX_PATTERN_LENGTH] for start in starts]
