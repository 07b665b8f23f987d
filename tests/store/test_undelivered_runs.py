"""An accepted run request is delivered, or becomes a dead letter."""

import pytest

from flow_assembler import RequestLostError
from flow_assembler.store import workers
from flow_assembler.store.events import dead_letters, streams
from flow_assembler.store.jobs import work
from tests.harness import leaks
from tests.harness.processes import eventually


@pytest.fixture(autouse=True)
def _nothing_leaks(stage):
    yield
    assert leaks.leaked_keys(stage.redis, stage.prefix) == []


def letters(stage):
    return stage.connection.run(dead_letters.read_all(stage.settings))


def after_days(stage, days):
    for key in stage.keys("due:readers:*"):
        for member in stage.redis.zrange(key, 0, -1):
            stage.redis.zincrby(key, -days * 24 * 3600 * 1000, member)
    stage.connection.run(work.tidy(stage.settings))


def served_runs(stage, group="g"):
    """The requests of the runs that the group gets, each acknowledged."""
    requests = []
    for event in stage.client.results(group, timeout=0, claim_after=0):
        if event.reason == "run":
            requests.append(stage.client.request(event.job_id))
            assert stage.keys(f"*:entry:e:{event.flow_hash}")
        event.ack()
    return requests


@pytest.mark.parametrize("cause", ["later saves", "a day", "too little memory"])
def test_a_run_that_no_group_was_there_for_is_a_dead_letter_that_can_be_replayed(stage, cause, caplog):
    runs = [stage.ended(flow_id="f", request=[number, "x" * 60_000]) for number in range(5)]
    if cause == "later saves":
        stage.configure(stream_length=3)
        for _ in range(4):
            stage.ended(reason="save", flow_id="f")
    elif cause == "a day":
        after_days(stage, 1.1)
    else:
        stage.configure(redis_memory_bytes=1_000_000)
        stage.connection.run(work.tidy(stage.settings))
        assert letters(stage)[0].event == runs[0]
        return
    assert [(each.group, each.event) for each in letters(stage)] == [("", run) for run in runs]
    for _ in range(2):
        stage.connection.run(workers.take_news(stage.settings))
    assert [(each.action, each.job_id) for each in caplog.records] == [("dead_letter", run.job_id) for run in runs]
    stage.connection.run(dead_letters.replay(stage.settings, letters(stage)))
    assert [number for number, _ in served_runs(stage)] == list(range(5))
    assert letters(stage) + stage.keys("*:request:*") == []


def test_a_group_that_comes_late_takes_the_dead_letter_back(stage):
    stage.ended(request="input")
    after_days(stage, 1.1)
    assert (len(letters(stage)), served_runs(stage), letters(stage)) == (1, ["input"], [])


def test_a_run_that_went_to_a_celery_task_is_delivered(stage):
    run = stage.ended(request="input", notify=("task", f"queue-{stage.prefix}"))
    after_days(stage, 1.1)
    assert letters(stage) == []
    with pytest.raises(RequestLostError):
        stage.client.request(run.job_id)


def test_a_request_waits_for_as_long_as_its_scheduler_is_down(stage):
    stage.take()
    stage.configure(request_ttl_seconds=1)
    stage.ended(request="input")
    stage.connection.run(work.tidy(stage.settings.model_copy(update={"request_ttl_seconds": 0})))
    assert (served_runs(stage), letters(stage)) == (["input"], [])


def drop_idle_groups(stage):
    hasty = stage.settings.model_copy(update={"group_idle_seconds": 0.05})
    return eventually(lambda: stage.connection.run(streams.tend_groups(hasty)))


@pytest.mark.parametrize("is_trimmed", [False, True])
def test_a_group_that_was_dropped_goes_on_where_it_was_and_loses_no_run(stage, is_trimmed):
    for number in range(5):
        stage.ended(request=number)
    assert served_runs(stage) == list(range(5))
    stage.ended(request="missed")
    assert drop_idle_groups(stage) == [("assembled", "g")]
    stage.configure(stream_length=1 if is_trimmed else 100)
    stage.ended(request="later")
    assert [(each.group, each.deliveries) for each in letters(stage)] == [("g", 0)] * is_trimmed
    stage.connection.run(dead_letters.replay(stage.settings, letters(stage)))
    assert sorted(served_runs(stage)) == ["later", "missed"]

    stage.connection.run(streams.tend_groups(stage.settings))  # It holds events back again.
    for number in range(3):
        stage.ended(request=number)
    assert (served_runs(stage), letters(stage)) == ([0, 1, 2], [])


def test_another_groups_acknowledgement_does_not_take_a_run_from_a_dropped_group(stage):
    stage.take("scheduler")
    stage.ended(request="input")
    drop_idle_groups(stage)
    assert served_runs(stage, "alerts") == ["input"]
    stage.connection.run(work.tidy(stage.settings))
    assert [each.group for each in letters(stage)] == ["scheduler"]
    assert (served_runs(stage, "scheduler"), letters(stage)) == (["input"], [])
