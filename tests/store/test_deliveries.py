"""Extending a delivery, and dead letters."""

import asyncio

import pytest

from flow_assembler import AsyncClient, RequestLostError
from flow_assembler.store import removal, status
from flow_assembler.store.events import abridging, dead_letters, streams
from flow_assembler.store.redis.connections import Connection
from tests.harness.commands import call, lines
from tests.harness.processes import eventually

LIMIT = 5


def take(stage, group="g", claim_after=60, **options):
    return next(stage.client.results(group, timeout=0, claim_after=claim_after, **options), None)


def pending(stage, stream="assembled"):
    return stage.redis.xpending_range(f"{stage.prefix}:results:{stream}", "g", "-", "+", 10)


def age(stage, stream="assembled"):
    """As if each pending event had been held for an hour."""
    for each in pending(stage, stream):
        key = f"{stage.prefix}:results:{stream}"
        stage.redis.xclaim(key, "g", each["consumer"], 0, [each["message_id"]], idle=3_600_000, justid=True)


def is_fresh(stage):
    return pending(stage)[0]["time_since_delivered"] < 3_600_000


def poison(stage, **options):
    """Returns the last delivery of the group's next event, which is then a dead letter."""
    deliveries = [take(stage, claim_after=0, **options) for _ in range(LIMIT + 1)]
    assert [bool(each) for each in deliveries] == [True] * LIMIT + [False]
    return deliveries[-2]


def letters(stage):
    return stage.connection.run(dead_letters.read_all(stage.settings))


def command(stage, *arguments):
    return call(*arguments, redis_url=stage.url, prefix=stage.prefix)


def test_an_extended_event_stays_with_its_consumer_and_a_lost_one_is_not_taken_back(stage):
    stage.ended()
    first = take(stage)
    for _ in range(LIMIT + 1):
        age(stage)
        assert (first.extend(), take(stage)) == (True, None)
    age(stage)
    second = take(stage, consumer="second")
    assert (first.extend(), pending(stage)[0]["consumer"]) == (False, "second")
    with first.extending() as extension:
        eventually(lambda: extension.is_lost)
    second.ack()
    assert second.extend() is False


def test_a_block_keeps_extending_even_while_it_blocks_the_event_loop(stage):
    async def run():
        async with AsyncClient(settings=stage.settings) as client:
            delivery = await anext(client.results("g", claim_after=0.2))
            assert await delivery.extend() is True
            async with delivery.extending() as extension:
                for _ in range(3):
                    age(stage)
                    eventually(lambda: is_fresh(stage))
            assert not extension.is_lost

    stage.ended()
    asyncio.run(run())
    assert pending(stage)[0]["times_delivered"] == 1


def test_extending_ends_with_the_block_or_at_its_limit(stage):
    stage.ended()
    delivery = take(stage, claim_after=0.2)
    with delivery.extending():
        pass
    with delivery.extending(at_most=0.1):
        eventually(lambda: pending(stage)[0]["time_since_delivered"] > 400)


def test_an_event_that_waited_behind_a_long_run_is_not_handled_twice(stage):
    stage.ended(), stage.ended("rejected")
    mine = stage.client.results("g", timeout=0)
    running = next(mine)
    age(stage, "failed")
    assert take(stage).status == "rejected"
    running.ack()
    assert next(mine, None) is None


@pytest.mark.parametrize("consumer", [None, "restarts under one name"])
def test_a_poison_event_is_set_aside_and_frees_the_stream(stage, consumer, caplog):
    event = stage.ended()
    poison(stage, consumer=consumer)
    assert [(each.group, each.deliveries, each.event) for each in letters(stage)] == [("g", LIMIT, event)]
    assert [record.job_id for record in caplog.records] == [event.job_id]
    stage.ended()
    take(stage).ack()
    now = stage.connection.run(status.read_activity(stage.settings))
    assert (now.dead_letters, now.streams[0].groups[0].backlog) == (1, 0)


def test_the_workers_limit_counts_and_they_apply_it_to_consumers_in_other_languages(stage):
    stage.ended()
    stage.redis.hset(f"{stage.prefix}:state", "max_deliveries", 2)
    take(stage)
    for made in (0, 1):
        stage.redis.xautoclaim(f"{stage.prefix}:results:assembled", "g", "raw", 0)
        stage.connection.run(streams.tend_groups(stage.settings))
        assert (len(letters(stage)), len(pending(stage))) == (made, 1 - made)


@pytest.mark.parametrize("is_trimmed", [False, True])
def test_a_replay_reaches_only_the_group_that_left_it_with_its_request(stage, is_trimmed):
    event = stage.ended(request="input", tenant="é:1")
    other = take(stage, "other")
    poison(stage)
    other.ack()
    if is_trimmed:
        stage.ended()
        take(stage).ack(), take(stage, "other").ack()
        stage.connection.run(streams.tend_groups(stage.settings.model_copy(update={"stream_length": 1})))
    for _ in range(2):
        assert command(stage, "dead-letters", "--replay").returncode == 0
    assert (take(stage, "other"), letters(stage)) == (None, [])
    assert poison(stage).job_id == event.job_id
    command(stage, "dead-letters", "--replay")
    again = take(stage)
    assert stage.client.request(again.job_id, tenant="é:1") == "input"
    again.ack()
    assert (take(stage, "other"), take(stage, claim_after=0)) == (None, None)
    with pytest.raises(RequestLostError):
        stage.client.request(again.job_id, tenant="é:1")
    assert [line["job_id"] for line in lines(command(stage, "results", "--json"))].count(event.job_id) <= 1


def test_a_last_delivery_that_succeeds_late_takes_its_dead_letter_back(stage):
    stage.ended(request=1)
    poison(stage).ack()
    assert letters(stage) + stage.keys("*:request:*") == []


def test_the_commands_show_pick_and_discard_dead_letters(stage):
    first = stage.ended(flow_id="\x1b[2J")
    poison(stage), poison(stage, group="h")
    assert "2 dead letters" in command(stage, "status").stdout
    listed = command(stage, "dead-letters").stdout
    assert [row.split()[:2] for row in listed.splitlines()[1:]] == [["g", first.job_id], ["h", first.job_id]]
    assert "\x1b" not in listed
    assert command(stage, "dead-letters", "--job", "absent", "--replay").returncode == 1
    assert [line["group"] for line in lines(command(stage, "dead-letters", "--group", "h", "--discard", "--json"))] == [
        "h"
    ]
    assert [each.group for each in letters(stage)] == ["g"]
    stage.connection.run(removal.drop_consumer_group(stage.settings, "g"))
    assert letters(stage) == []


def test_an_outage_does_not_lose_an_abridged_event_that_has_been_read(stage, tmp_path):
    event = stage.ended().model_copy(update={"diagnostics_omitted": 5})
    down = stage.settings.model_copy(update={"redis_url": f"unix://{tmp_path}/none"})
    assert Connection(down, patience=0).run(abridging.complete(down, event)) == event
