"""pytest-celery's fixtures, over local processes in place of containers."""

import pytest
from pytest_celery import CeleryTestBroker, CeleryTestWorker


@pytest.fixture
def worker_settings():
    return {"lease_seconds": 3}


@pytest.fixture
def celery_broker(server):
    broker = CeleryTestBroker(server)
    broker.teardown = lambda: None  # `server` stops it, after looking for leaked keys.
    return broker


@pytest.fixture
def celery_worker(start_worker, worker_settings, celery_setup_app):
    return CeleryTestWorker(start_worker(**worker_settings), celery_setup_app)


@pytest.fixture
def celery_backend_cluster():
    return None


@pytest.fixture
def client(celery_setup, server):
    with server.client() as client:
        yield client
