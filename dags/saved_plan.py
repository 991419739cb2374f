"""Applies a plan that someone has saved: a private certificate authority and the certificates of two services.

cd certificates
tofu init -backend-config=bucket=YOUR_BUCKET
tofu plan -out saved.tfplan
"""

from datetime import timedelta

from airflow_tofu import plan_dag

dag = plan_dag(
    "certificates",
    plan="certificates/saved.tfplan",
    working_dir="certificates",
    default_args={"retries": 2, "retry_delay": timedelta(seconds=20)},
)
