"""Which of a database session's writes count as saves."""

import json
import time
from datetime import UTC, datetime

import pytest
from sqlalchemy import JSON, Boolean, Column, DateTime, String, create_engine
from sqlalchemy.orm import Session, declarative_base

from flow_assembler import Settings
from flow_assembler.langflow import plugin
from flow_assembler.langflow.outbox import Outbox, Save
from tests.harness.processes import eventually
from tests.support.builder import chain

Base = declarative_base()


class Row(Base):
    __tablename__ = "flow"
    id = Column(String, primary_key=True)
    name = Column(String)
    user_id = Column(String, default="owner")
    is_component = Column(Boolean)
    data = Column(JSON, default=chain()["data"])
    updated_at = Column(DateTime)


def listening(send):
    sessions = type("Sessions", (Session,), {})
    plugin.SaveListener(Row, Settings(), send).listen(sessions)
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    return sessions(engine)


@pytest.fixture
def sent():
    return []


@pytest.fixture
def session(sent):
    with listening(sent.append) as session:
        yield session


def test_a_commit_sends_the_last_state_once(session, sent):
    session.add(row := Row(id="f", updated_at=datetime(2026, 1, 1, 0, 0, 0, 5, UTC)))
    session.flush()
    row.name = "Renamed"
    session.flush()
    assert sent == []
    session.commit()
    assert [save[:3] for save in sent] == [("f", "owner", 1_767_225_600_000_005)]
    assert b"Renamed" in sent[0].payload


def test_what_is_rolled_back_is_not_sent(session, sent):
    session.add(Row(id="undone"))
    session.flush()
    session.rollback()
    session.add(Row(id="kept"))
    savepoint = session.begin_nested()
    session.add(Row(id="undone within"))
    session.flush()
    savepoint.rollback()
    with session.begin_nested():
        session.add(Row(id="kept within"))
    assert sent == []
    session.commit()
    assert [save.flow_id for save in sent] == ["kept", "kept within"]


def test_components_and_empty_flows_are_passed_over(session, sent):
    session.add_all([Row(id="component", is_component=True), Row(id="empty", data={})])
    session.commit()
    assert sent == []


def test_a_fault_of_ours_does_not_fail_the_save(caplog):
    with listening(lambda save: 1 / 0) as session:
        session.add(Row(id="f"))
        session.commit()
        assert session.get(Row, "f")
    assert "missed a save" in caplog.text


@pytest.mark.parametrize("url", ["", "http://no-redis"])
def test_the_plugin_is_off_without_a_usable_url(monkeypatch, url):
    monkeypatch.setenv("FLOW_ASSEMBLER_REDIS_URL", url)
    plugin.register(None)
    assert plugin._active == []


def test_a_save_waits_in_the_background_for_redis_to_return(server, start_worker):
    outbox = Outbox(Settings(redis_url=server.url))
    server.kill()
    outbox.put(Save("f", "owner", 5, b"{}"))
    assert not outbox.drain(0.5)
    server.start()
    assert outbox.drain(30)
    start_worker()
    event = next(server.client().results("group", timeout=60))
    assert (event.flow_id, event.tenant, event.revision) == ("f", "owner", 5)


def test_a_save_whose_reply_was_lost_is_one_job(server, start_worker):
    outbox = Outbox(Settings(redis_url=server.url, redis_timeout_seconds=0.3))
    save = Save("f", "owner", 1, json.dumps(chain()).encode())
    outbox.put(save._replace(flow_id="connects"))
    assert outbox.drain(30)
    server.kill("SIGSTOP")  # What it is sent meanwhile, it runs when it wakes.
    outbox.put(save)
    time.sleep(1)
    server.kill("SIGCONT")
    assert outbox.drain(30)
    assert server.redis.llen("flow-assembler:queue:save") == 2
    start_worker()
    eventually(lambda: len(server.events()) == 2)
