import pytest

from tests.support.differential import CASES, load_case


def runs():
    for folder in sorted(CASES.iterdir()):
        case = load_case(folder)
        for binary in case.binaries:
            name = case.name if binary == "tofu" else f"{case.name}-{binary}"
            yield pytest.param(case, binary, id=name, marks=[pytest.mark.slow] if case.slow or binary != "tofu" else [])


@pytest.mark.parametrize(("case", "binary"), list(runs()))
def test_we_apply_as_tofu_does(compare, case, binary):
    compare(case, binary=binary)
