"""Which of a database session's writes count as changes, and how they wait for Redis."""

import threading

import pytest
from sqlalchemy import Boolean, Column, String, create_engine, delete
from sqlalchemy.orm import Session, declarative_base

from flow_assembler import RedisFullError, RedisUnavailableError
from flow_assembler.langflow.listener import Change, ChangeListener
from flow_assembler.langflow.outbox import Outbox

Base = declarative_base()


class Flow(Base):
    __tablename__ = "flow"
    id = Column(String, primary_key=True)
    name = Column(String)


class User(Base):
    __tablename__ = "user"
    id = Column(String, primary_key=True)
    name = Column(String)
    is_superuser = Column(Boolean, default=False)


def listening(send):
    sessions = type("Sessions", (Session,), {})
    ChangeListener(send).listen(sessions)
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


def test_a_commit_sends_each_changed_row_once(session, sent):
    session.add(row := Flow(id="f"))
    session.flush()
    row.name = "Renamed"
    session.flush()
    assert sent == []
    session.commit()
    row.name = row.name
    session.commit()
    assert sent == [("flow", "f")]


def test_what_is_rolled_back_is_not_sent(session, sent):
    session.add(Flow(id="undone"))
    session.flush()
    session.rollback()
    session.add(Flow(id="kept"))
    savepoint = session.begin_nested()
    session.add(Flow(id="undone within"))
    session.flush()
    savepoint.rollback()
    with session.begin_nested():
        session.add(Flow(id="kept within"))
    assert sent == []
    session.commit()
    assert [change.id for change in sent] == ["kept", "kept within"]


def test_each_way_of_deleting_is_seen(session, sent):
    session.add_all(Flow(id=name, name=name) for name in "abcd")
    session.commit()
    sent.clear()
    session.delete(session.get(Flow, "a"))
    session.execute(delete(Flow).where(Flow.name == "b"))
    session.execute(Flow.__table__.delete().where(Flow.__table__.c.name.in_(["c", "z"])))
    session.commit()
    assert sorted(change.id for change in sent) == ["a", "b", "c"]


def test_a_user_counts_when_deleted_or_given_another_role(session, sent):
    session.add(user := User(id="u"))
    session.commit()
    user.name = "Renamed"
    session.commit()
    assert sent == []
    user.is_superuser = True
    session.commit()
    session.delete(user)
    session.commit()
    assert sent == [("user", "u")] * 2


def test_a_fault_of_ours_does_not_fail_the_save(caplog):
    with listening(lambda change: 1 / 0) as session:
        session.add(Flow(id="f"))
        session.commit()
        assert session.get(Flow, "f")
    assert "missed a save" in caplog.text


@pytest.mark.parametrize("fault", [KeyError("a secret"), SystemExit("a secret"), MemoryError("a secret")])
def test_the_sending_thread_survives_any_exception(fault, sent, caplog):
    def send(change, _job_id):
        if change.id == "bad":
            raise fault
        sent.append(change.id)

    lost = threading.Event()
    outbox = Outbox(send, 60, lost.set)
    for flow_id in ("bad", "good"):
        outbox.put(Change("flow", flow_id))
    assert outbox.drain(30)
    assert (sent, lost.is_set()) == (["good"], True)
    assert f"did not submit flow bad. It raised {type(fault).__name__}." in caplog.text
    assert "a secret" not in caplog.text


def test_a_change_is_tried_again_as_one_job(sent):
    is_up = threading.Event()

    def send(change, job_id):
        sent.append((change.id, job_id))
        if not is_up.is_set():
            raise RedisUnavailableError

    outbox = Outbox(send, 60, pytest.fail)
    outbox.put(Change("flow", "first"))
    assert not outbox.drain(0.7)
    assert outbox.holds(Change("flow", "first"))
    is_up.set()
    assert outbox.drain(30)
    assert len(sent) > len(set(sent)) == 1


def test_a_row_waits_once_however_often_it_changes(sent):
    is_up = threading.Event()
    outbox = Outbox(lambda change, _job_id: is_up.wait() and sent.append(change.id), 60, pytest.fail)
    for flow_id in ("first", "second", "second"):
        outbox.put(Change("flow", flow_id))
    is_up.set()
    assert (outbox.drain(30), sent) == (True, ["first", "second"])


def test_a_tenant_whose_share_is_full_holds_up_no_other(sent):
    has_room = threading.Event()

    def send(change, _job_id):
        if change.id.startswith("full") and not has_room.is_set():
            raise RedisFullError
        sent.append(change.id)
        has_room.set()

    outbox = Outbox(send, 60, pytest.fail)
    for flow_id in ("full-1", "full-2", "other"):
        outbox.put(Change("flow", flow_id))
    assert (outbox.drain(30), sent) == (True, ["other", "full-1", "full-2"])
