"""Every setting. Each is read from `FLOW_ASSEMBLER_<NAME>`; the descriptions feed docs/reference/settings.md."""

import difflib
import logging
import os
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AliasChoices, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from flow_assembler.model.errors import SettingsError

logger = logging.getLogger(__name__)

ENV_PREFIX = "FLOW_ASSEMBLER_"
MIB = 1024 * 1024
DAY = 24 * 3600

Names = Annotated[tuple[str, ...], NoDecode]


def env_name(setting: str) -> str:
    return ENV_PREFIX + setting.upper()


def _positive(default: float, description: str, **bounds: Any) -> Any:
    return Field(default, gt=0, description=description, **bounds)


def _like_langflow(name: str, default: Any, description: str) -> Any:
    """A setting that falls back on Langflow's variable of the same name."""
    theirs = f"LANGFLOW_{name.upper()}"
    return Field(
        default,
        validation_alias=AliasChoices(env_name(name), theirs),
        description=f"{description} Falls back on `{theirs}`.",
    )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True, populate_by_name=True, hide_input_in_errors=True
    )

    # Redis
    redis_url: str | None = Field(
        None, repr=False, description="Redis's URL, such as `redis://host:6379`. Unset, the private Redis is used."
    )
    prefix: str = Field(
        "flow-assembler",
        pattern=r"^([\w.:-]+|[\w.:-]*\{[\w.:-]+\}[\w.:-]*)$",
        description="Starts every key and stream name. In cluster mode, put it in braces.",
    )
    redis_timeout_seconds: float = _positive(4, "How long a call waits for a Redis that is down or silent.")
    redis_max_connections: int = Field(64, ge=4, description="Connections that one client opens to Redis, at most.")
    redis_wait_for_replica: bool = Field(True, description="If Redis has replicas, wait until one has each new job.")
    state_dir: Path = Field(
        default_factory=lambda: platformdirs.user_cache_path("flow-assembler"),
        description="Holds the private Redis's files. Default: `flow-assembler` in the user's cache folder.",
    )
    verdict_cache_dir: Path = Field(
        default_factory=lambda: platformdirs.user_cache_path("flow-assembler-verdicts"),
        description="Where `check` and `fix` keep verdicts. Default: `flow-assembler-verdicts` in the same folder.",
    )

    # Policy
    allow_custom_components: bool = _like_langflow("allow_custom_components", True, "Off: only trusted source runs.")
    substitute_outdated_component_code: bool = _like_langflow(
        "substitute_outdated_component_code", True, "With custom components off, shipped types get the installed code."
    )
    block_code_interpreter_components: bool = _like_langflow(
        "block_code_interpreter_components", False, "Refuses components that run code given as input."
    )
    components_path: str | None = _like_langflow(
        "components_path", None, "Folders of trusted source, with `:` or commas."
    )
    allow_components_paths_override: bool = _like_langflow(
        "allow_components_paths_override", True, "Off: those folders are not trusted."
    )
    blocked_components: Names = Field((), description="Component types to refuse, separated by commas.")
    restrict_local_file_access: bool | None = _like_langflow(
        "restrict_local_file_access",
        None,
        "Whether Langflow reads only uploaded files. Unset: as in the installed lfx.",
    )
    storage_root: Path | None = Field(
        None,
        validation_alias=AliasChoices(env_name("storage_root"), "LANGFLOW_CONFIG_DIR"),
        description="Uploaded files' paths are resolved under this folder. Falls back on `LANGFLOW_CONFIG_DIR`.",
    )
    sandbox: Literal["auto", "on", "off"] = Field(
        "auto",
        description="Keeps component code from the network, files and other processes. Where the kernel cannot, "
        "`auto` constructs only trusted source, and `on` refuses to start. `off` confines nothing.",
    )
    sandbox_readable: Names = Field((), description="Further files and folders that it may then read, with commas.")

    # Limits
    max_flow_bytes: int = _positive(128 * MIB, "Size of one flow or file.")
    max_vertices: int = _positive(10_000, "Components in one flow. Groups are counted apart, against the same limit.")
    max_edges: int = _positive(50_000, "Edges in one flow.")
    max_fields: int = _positive(500_000, "Fields and outputs of all the components in one flow.")
    max_group_depth: int = _positive(32, "Groups within groups.", le=128)
    # orjson writes at most 254 levels, and a cache entry adds a few of its own.
    max_json_depth: int = _positive(200, "JSON nesting, counted afresh inside each group.", le=240)
    max_json_values: int = _positive(5_000_000, "Values in one flow or file. A component has about 400.")
    max_zip_files: int = _positive(5_000, "Files in one ZIP.")
    max_zip_bytes: int = _positive(1024 * MIB, "Unpacked size of one ZIP.")
    max_request_bytes: int = _positive(MIB, "Size of the `request` that a run carries, as JSON.")
    component_timeout_seconds: float = _positive(30, "Time to load and construct one component.")
    job_timeout_seconds: float = _positive(300, "Time to construct all the components of one flow.")
    dry_run_seconds: float = _positive(5, "Time for a flow's dry run, not counting imports.")
    dry_run_vertices: int = Field(200, ge=0, description="A flow with more components gets no dry run.")
    child_memory_bytes: int = _positive(
        2048 * MIB,
        "Memory for component code, on top of preloaded lfx. Unset, it is fitted to a container.",
    )
    child_disk_bytes: int = _positive(256 * MIB, "Size of the temporary folder that component code gets.")

    # Cache, jobs and streams
    cache_ttl_seconds: int = _positive(7 * DAY, "Life of a cache entry after its last hit.")
    draft_ttl_seconds: int = _positive(3600, "Life of a flow's last two graphs after a newer save has replaced them.")
    fault_ttl_seconds: int = _positive(30, "Life of a rejection that may pass, such as for a refused connection.")
    pointer_ttl_seconds: int = _positive(30 * DAY, "Life of a flow's `latest` pointer after its last use.")
    outcome_ttl_seconds: int = _positive(DAY, "How long `wait` still finds a job that has ended.")
    request_ttl_seconds: int = _positive(DAY, "How long a run waits for its Celery task, or a first consumer group.")
    retry_ttl_seconds: int = Field(DAY, ge=0, description="How long a failed job keeps its flow for `retry`. 0: never.")
    redis_memory_bytes: int | None = Field(
        None, gt=0, description="The memory of which graphs and streams take their shares. Unset: Redis's `maxmemory`."
    )
    lease_seconds: float = _positive(15, "A job whose worker is silent for this long is enqueued again.")
    max_attempts: int = _positive(3, "Tries before a job that keeps killing workers fails.")
    stream_length: int = _positive(10_000, "Events kept on each result stream, besides those not yet acknowledged.")
    max_backlog: int = _positive(100_000, "Unacknowledged events of one group at which saves and warm-ups are refused.")
    max_deliveries: int = _positive(5, "Deliveries after which an unacknowledged event becomes a dead letter.")
    group_idle_seconds: int = _positive(7 * DAY, "A consumer group that nobody has read for this long is dropped.")
    large_flow_bytes: int = _positive(2 * MIB, "A flow of this size goes to the large queue.")
    large_flow_vertices: int = _positive(100, "A flow with this many nodes goes to the large queue.")

    # Worker
    concurrency: int = _positive(2, "Jobs that one worker runs at once.")
    queues: Annotated[tuple[Literal["run", "save", "warmup", "large"], ...], NoDecode] = Field(
        ("run", "save", "warmup", "large"), min_length=1, description="The queues that a worker serves."
    )
    reuse_instances: bool = Field(True, description="Reuse the records of vertices that an edit left unchanged.")
    part_vertices: int = _positive(
        40, "Vertices in each part of a large flow that slots share. A flow of fewer than four parts is not cut."
    )
    precompile: bool = Field(True, description="Compile the shipped components before taking jobs.")
    preload_modules: Names = Field((), description="Further modules to import once for all children, with commas.")
    child_variables: Names = Field(
        (), description="Variables that constructors get although they would be held back, with commas."
    )
    child_max_jobs: int = _positive(1_000, "Jobs after which a child process is replaced.")
    http_host: str = Field("127.0.0.1", description="Address for `/metrics`, `/livez` and `/readyz`. `::` is all.")
    http_port: int | None = Field(None, ge=1, le=65535, description="Their port. Unset, they are off.")
    stall_seconds: float = _positive(
        30, "The probes fail after this long with no poll of the queues and no running job."
    )
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = Field("INFO", description="The worker's log level.")

    # Langflow
    plugin_retry_seconds: float = _positive(60, "How long the plugin keeps trying to submit a save.")
    plugin_quick_builds: bool = Field(True, description="Langflow compiles each component's source only once.")
    plugin_reconcile_seconds: float = _positive(300, "How often the plugin compares Langflow's database with Redis.")
    plugin_editor: bool = Field(True, description="Langflow's editor shows each flow's verdict.")
    alert_urls: Names = Field(
        (), repr=False, description="Apprise URLs, with spaces between, that are told when a flow breaks or recovers."
    )
    alert_after_seconds: float = Field(300, ge=0, description="How long that must last before it is told.")
    alert_langflow_url: str | None = Field(
        None, description="Langflow's address, for the links in alerts. Unset: the one that it listens on."
    )
    langflow_api_key: str | None = Field(
        None,
        repr=False,
        validation_alias=AliasChoices(env_name("langflow_api_key"), "LANGFLOW_API_KEY"),
        description="The key for `warm --langflow-url`. Falls back on `LANGFLOW_API_KEY`.",
    )

    def if_set(self, name: str) -> Any:
        """None for a setting left at its default, so that a client goes by what the workers have recorded."""
        return getattr(self, name) if name in self.model_fields_set else None

    @field_validator(
        "blocked_components", "preload_modules", "child_variables", "sandbox_readable", "queues", mode="before"
    )
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value

    @field_validator("alert_urls", mode="before")
    @classmethod
    def _split_between_urls(cls, value: object) -> object:
        """A URL may hold commas of its own."""
        return re.split(r"[\s,]+(?=[a-zA-Z][\w+.-]*://)", value.strip(" \t\n,")) if isinstance(value, str) else value

    @field_validator("sandbox", mode="before")
    @classmethod
    def _like_a_boolean(cls, value: object) -> object:
        """YAML turns a bare `on` into `true`."""
        word = str(value).strip().lower()
        return {"true": "on", "1": "on", "yes": "on", "false": "off", "0": "off", "no": "off"}.get(word, word)


def load_settings(**overrides: Any) -> Settings:
    """Settings from the environment, under the overrides that are not None."""
    given = tuple((name, value) for name, value in overrides.items() if value is not None)
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_WATCHED))
    return _load(given, variables)


_WATCHED = (ENV_PREFIX, "LANGFLOW_", "XDG_", "HOME")


@lru_cache(maxsize=8)
def _load(overrides: tuple[tuple[str, Any], ...], variables: tuple[tuple[str, str], ...]) -> Settings:
    # Reading the environment takes longer than a cache hit, so it is done once for each state of it.
    for name, _ in variables:
        _warn_if_unknown(name)
    try:
        return Settings(**dict(overrides))
    except ValidationError as error:
        first_faults: dict[str, str] = {}
        for fault in error.errors():
            first_faults.setdefault(_variable(str(fault["loc"][0])), fault["msg"])
        raise SettingsError("; ".join(map(": ".join, first_faults.items()))) from None


@cache
def _warn_if_unknown(variable: str) -> None:
    """A misspelt policy would otherwise be off without a word. No error: it may be a later release's setting."""
    setting = variable.removeprefix(ENV_PREFIX).lower()
    if variable.startswith(ENV_PREFIX) and setting not in Settings.model_fields:
        nearest = difflib.get_close_matches(setting, Settings.model_fields, n=1)
        hint = f" Did you mean {env_name(nearest[0])}?" if nearest else ""
        logger.warning("%r is no setting, and is ignored.%s", variable, hint, extra={"action": "unknown_setting"})


def _variable(location: str) -> str:
    """The variable that gave a setting its value: ours, or the one of Langflow's that it falls back on."""
    setting = location.removeprefix(ENV_PREFIX).lower()
    aliases = getattr(Settings.model_fields.get(setting), "validation_alias", None)
    given = [name for name in getattr(aliases, "choices", ()) if os.environ.get(name)]
    return given[0] if given else location if location.isupper() else env_name(location)
