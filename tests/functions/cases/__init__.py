"""Calls of every function, as expressions that need only the files of `fixtures`. No result is written down."""

from tests.functions.cases import bytes_and_files, collections, documents, numbers, texts

CASES = [
    *bytes_and_files.CASES,
    *collections.CASES,
    *documents.CASES,
    *documents.PROVIDER_CASES,
    *numbers.CASES,
    *texts.CASES,
]
