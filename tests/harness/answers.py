"""Langflow's answers to `/run`, less what differs between two equal runs."""

import json
import re
import uuid

_INCIDENTAL = re.compile(
    r"[0-9a-f]{8}-[0-9a-f-]{27}"  # Ids
    r"|\d{4}-\d\d-\d\d[T ][\d:.]+"  # Times
    r'|"(duration|timedelta)": ("[^"]*"|[\d.e-]+)'
)


def answer_to(user, flow_id, body, *, stream=False):
    """As text. Of a stream, the tokens and the last event."""
    response = user.run(flow_id, body | {"session_id": str(uuid.uuid4())}, stream=stream)
    if stream:
        events = [json.loads(line) for line in response.text.splitlines() if line]
        answer = [[event["data"]["chunk"] for event in events if event["event"] == "token"], events[-1]]
    else:
        answer = response.json()
    return _INCIDENTAL.sub("", json.dumps([response.status_code, answer], sort_keys=True))
