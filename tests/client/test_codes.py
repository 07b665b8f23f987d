"""The codes that a client's call gives a job, with no worker."""

import pytest

from tests.support.builder import chain, codes

CAUSES = {"job-cancelled": lambda client, job: client.cancel(job)}


@pytest.mark.parametrize("code", CAUSES)
def test_each_is_emitted_alone_with_its_status_and_a_hint(server, code):
    client = server.client()
    job = client.submit(chain(1))
    CAUSES[code](client, job)
    event = client.wait(job, 10)
    assert (codes(event), event.status) == ([code], "failed")
    assert event.diagnostics[0].hint
