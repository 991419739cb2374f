"""The runner and its client, with the real engine and providers but no Airflow."""
