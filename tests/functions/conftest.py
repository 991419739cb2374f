import pytest

from tests.functions.fixtures import write_files


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A working directory with the files that the cases read."""
    return write_files(tmp_path_factory.mktemp("functions"))
