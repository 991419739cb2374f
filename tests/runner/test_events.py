from airflow_tofu.engine.reports import Event
from airflow_tofu.runner.events import EventRouter


def recorder(texts):
    return lambda event: texts.append(event.text) or True


def test_a_task_hears_its_own_steps_and_the_run_and_the_commit_hears_all():
    router, task, commit = EventRouter(), [], []
    with router.subscribed(recorder(task), {"a"}), router.subscribed(recorder(commit), None):
        for step in ("a", "b", ""):
            router.publish(Event(step, "output", step or "run"))
    assert task == ["a", "run"]
    assert commit == ["a", "b", "run"]


def test_a_retry_hears_once_what_its_killed_attempt_missed():
    router, retry, later = EventRouter(), [], []
    with router.subscribed(lambda event: False, {"a"}):
        router.publish(Event("a", "output", "missed"))
    with router.subscribed(recorder(retry), {"a"}):
        router.publish(Event("a", "done", "live"))
    with router.subscribed(recorder(later), {"a"}):
        pass
    assert (retry, later) == (["missed", "live"], [])
