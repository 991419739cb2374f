from tests.airflow.conftest import airflow_home, plan_folder  # noqa: F401
from tests.planning.conftest import planning  # noqa: F401
from tests.runner.conftest import temporary  # noqa: F401
