"""The detached process that applies one run's plan, and the client that tasks reach it with.

Nothing here imports Airflow. Tasks load `client`, `folder` and `protocol`, so those must not import the engine proper.
"""
