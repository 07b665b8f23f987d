"""Every key, its type and its lifetime. Only what may be lost has a TTL, so `volatile-lru` never evicts a job.

`P` is the prefix, and `T` is `P:tenant:<tenant>`. A job's *ref* is `<tenant>:<job id>`. A key that is *kept* has no TTL
while something holds it: the workers time it, by the `due` sets. The files named are in lua/includes/.

    P:state                       hash    for ever        the format, the newest worker's settings, counts of bytes
    P:submit-script               string  for ever        the Lua that producers in other languages run
    P:queue:<lane>                list    until taken     a Celery message for each waiting job, which calls a slot
    P:queue:<env>:parts           list    TTL             Celery messages that call idle slots to help a job, or fix
    P:waiting:<queue>             zset    until claimed   refs, in the order of their arrival
    P:turns:<lane>                zset    until claimed   the same jobs, by tenant and then by age
    P:waiting-bytes               hash    until ended     what each tenant's open jobs hold
    P:claim:<token>               string  TTL             the job that a claim got, in case its reply is lost
    P:leases                      zset    until ended     every other open job, by when it is enqueued again
    P:failed                      zset    kept            the failed jobs that can be retried, the oldest first
    P:workers                     hash    TTL             each worker's last heartbeat
    P:wake:<random>               list    TTL             interrupts one worker's blocking read
    P:results:assembled, :failed  stream  trimmed         events
    P:results:dead                stream  until replayed  dead letters
    P:groups                      hash    with the group  when each consumer group last read, and when it was dropped
    P:sizes                       hash    while kept      the bytes of each entry, flow and request that is kept
    P:due:<kind>                  zset    while kept      when graphs, flows, readers and whole keys are to go
    P:langflow:<database>:users   hash    kept            the install to which each of the oldest users belongs
    P:langflow:<install>:flows    hash    kept            what the plugin has submitted for each flow of one Langflow
    P:langflow:<install>:alerts   hash    kept            of each flow that has worked, what alerts have said
    P:langflow:<install>:checked  string  TTL             until it goes, those flows need no reconciling
    P:langflow:<install>:leader   string  TTL             the token of the process that reconciles them now
    P:langflow:<install>:judge    string  TTL             the token of the process that publishes their verdicts
    P:langflow:<install>:judge-pause  string  TTL         until it goes, no other process takes over
    P:langflow:<install>:notices  set     TTL             the flows and tables that have changed, for that process
    P:setup:<env>                 string  TTL             the packages and policy of those workers
    P:setup:langflow:<install>    string  TTL             the same of a Langflow
    T:amendments                  hash    TTL             what the plugin adds to each flow's verdict
    T:job:<job id>                hash    until ended     the job's record
    T:payload:<job id>            string  until ended     the flow as submitted
    T:failed:<job id>             hash    kept            the record of a job that has failed
    T:failed-flow:<job id>        string  TTL             its payload
    T:parts:<token>               list    TTL             the parts that a running job offers, compressed
    T:replies:<token>             list    TTL             one element for each of them that a helper has done
    T:incoming:<token>            hash    one step        a large entry, on its way past Lua
    T:request:<job id>            string  kept, then TTL  what a run carries to its scheduler, as JSON
    T:readers:<job id>            hash    kept            who still needs an ended run (readers.lua)
    T:outcome:<job id>            list    TTL             one event; a list, so that `wait` can block on it
    T:flight:<env>:<hash>         list    TTL             the job that assembles a hash, then those that wait for it
    T:jobs:<flow id>              set     with its jobs   the refs of those that are open, failed or have readers
    T:newest:<flow id>            string  TTL             the rank of the newest save
    T:latest:<flow id>            string  kept            the rank of the newest ended job, then its event
    T:assembled:<flow id>         string  kept            the same for the fallback of a run by id
    T:drafts:<flow id>            list    kept            the entries of its last revisions before the latest
    T:instances:<flow id>         string  TTL             the records of its latest assembly, as `<env>:<digest>`
    T:fetched:<flow id>           string  TTL             the revision and hash that `warm` last saw on a server
    T:fix:<digest>                hash    TTL             a flow that the plugin wants fixed, and then its fix
    T:entry:<env>:<hash>          hash    kept, or TTL    a whole outcome, and who holds it (entries.lua)
    T:instance:<env>:<digest>     string  TTL             one vertex's record, with its values
"""

from typing import Literal, get_args
from urllib.parse import quote, unquote
from uuid import UUID

from flow_assembler.model.errors import ArgumentError

Queue = Literal["run", "save", "large", "warmup"]
Stream = Literal["assembled", "failed"]
Name = str | UUID
Tenant = Name | None  # None is the default tenant.
Kind = Literal["job", "failed", "payload", "request", "outcome", "incoming", "latest", "assembled", "fetched", "fix"]

QUEUES: tuple[Queue, ...] = get_args(Queue)  # The most urgent first.
LARGE_RUN = "large-run"  # The urgent jobs in `large`. See lua/includes/queues.lua.
PARTS = "parts"  # What a worker polls after all its lanes: the invitations to help with large flows.
LANES = ("run", LARGE_RUN, "save", "large", "warmup")
STREAMS: tuple[Stream, ...] = get_args(Stream)
DEFAULT_TENANT = "default"
_LONGEST_NAME = 512


def checked(name: object, what: str) -> str:
    """A caller's id, as text."""
    text = str(name) if isinstance(name, UUID) else name
    if not (isinstance(text, str) and 0 < len(text) <= _LONGEST_NAME and text.encode(errors="ignore").decode() == text):
        raise ArgumentError(f"`{what}` must be Unicode text of 1 to {_LONGEST_NAME} characters.")
    return text


def segment(name: object, what: str) -> str:
    """An id as one part of a key. Percent-encoding leaves no `:`, `*` or `{` to reach another key with."""
    return quote(checked(name, what), safe="")


def tenant_segment(tenant: Tenant) -> str:
    return DEFAULT_TENANT if tenant is None else segment(tenant, "tenant")


def job_ref(tenant: Tenant, job_id: str) -> str:
    return f"{tenant_segment(tenant)}:{segment(job_id, 'job_id')}"


def flow_ref(tenant: Tenant, flow_id: Name) -> str:
    return f"{tenant_segment(tenant)}:{segment(flow_id, 'flow_id')}"


def split_ref(ref: str) -> tuple[str, str]:
    tenant, _, job_id = ref.partition(":")
    return unquote(tenant), unquote(job_id)


def queue_key(prefix: str, queue: str) -> str:
    return f"{prefix}:queue:{queue}"


def invitations_key(prefix: str, environment: str) -> str:
    return queue_key(prefix, f"{environment}:{PARTS}")


def stream_key(prefix: str, stream: str) -> str:
    return f"{prefix}:results:{stream}"


def workers_key(prefix: str) -> str:
    return f"{prefix}:workers"


def langflow_key(prefix: str, *parts: str) -> str:
    return ":".join((prefix, "langflow", *parts))


def setup_key(prefix: str, *parts: str) -> str:
    return ":".join((prefix, "setup", *parts))


def tenants_root(prefix: str) -> str:
    return f"{prefix}:tenant:"


def wake_key(prefix: str, nonce: str) -> str:
    return f"{prefix}:wake:{nonce}"


class TenantKeys:
    def __init__(self, prefix: str, tenant: Tenant) -> None:
        self.root = tenants_root(prefix) + tenant_segment(tenant)
        self.amendments = f"{self.root}:amendments"

    def of(self, kind: Kind, name: Name) -> str:
        return (
            f"{self.root}:{kind}:{segment(name, 'flow_id' if kind in ('latest', 'assembled', 'fetched') else 'job_id')}"
        )

    def parts(self, token: str) -> str:
        return f"{self.root}:parts:{token}"

    def replies(self, token: str) -> str:
        return f"{self.root}:replies:{token}"

    def entry(self, environment: str, flow_hash: str) -> str:
        return f"{self.root}:entry:{environment}:{flow_hash}"

    def record(self, environment: str, digest: str) -> str:
        return f"{self.root}:instance:{environment}:{digest}"
