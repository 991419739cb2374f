"""The `airflow-tofu` command: the engine in its own process, without Airflow."""
