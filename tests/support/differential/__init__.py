"""Takes a case through its stages twice, with real `tofu apply` and with an applier of ours, and compares.

Each side has a world of its own: a working directory, a bucket and an effect server. Real `tofu` plans in both.

    run_case(load_case("replace"), tmp_path, minio)                             # airflow-tofu apply
    run_case(load_case("replace"), tmp_path, minio, apply=through_a_dag)        # any function like those in appliers

`cases` says how to write a case. `pytest --against-tofu` puts real `tofu` on both sides, which checks a new case.
"""

from tests.support.differential.appliers import Outcome, apply_with_cli, apply_with_tofu, tasks_from_cli
from tests.support.differential.cases import CASES, load_case
from tests.support.differential.harness import Disagreement, run_case

__all__ = [
    "CASES",
    "Disagreement",
    "Outcome",
    "apply_with_cli",
    "apply_with_tofu",
    "load_case",
    "run_case",
    "tasks_from_cli",
]
