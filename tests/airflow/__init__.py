"""The factories and operators, parsed and run by a real Airflow."""
