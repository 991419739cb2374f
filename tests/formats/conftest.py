from tests.airflow.conftest import airflow_home

__all__ = ["airflow_home"]
