"""Writes what comes from the code: two pages' tables, the JSON Schemas, and Compose's list of settings."""

import json
from pathlib import Path

from flow_assembler import Event, Graph, Settings
from flow_assembler.model.codes import CODES
from flow_assembler.settings import DAY, MIB, env_name

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- `make docs` writes all that follows. -->\n"

# Each heading, by the first setting under it.
_SECTIONS = {
    "redis_url": "Redis",
    "allow_custom_components": "Policy",
    "max_flow_bytes": "Limits",
    "cache_ttl_seconds": "Cache, jobs and streams",
    "concurrency": "Worker",
    "plugin_retry_seconds": "Langflow",
}
_KINDS = {
    "error": "Errors that reject a flow",
    "failed": "Errors that fail a job",
    "warning": "Warnings",
    "note": "Notes",
}


def generated():
    """What each file should hold."""
    tables = {DOCS / "reference/diagnostics.md": _codes(), DOCS / "reference/settings.md": _settings()}
    pages = {path: path.read_text().partition(MARKER)[0] + MARKER + "\n".join(rows) for path, rows in tables.items()}
    pages[DOCS.parent / "deploy/compose-settings.yml"] = _compose_settings()
    return pages | {DOCS / "schemas" / f"{model.__name__.lower()}.json": _schema(model) for model in (Event, Graph)}


def _compose_settings():
    aliases = {name: getattr(field.validation_alias, "choices", []) for name, field in Settings.model_fields.items()}
    variables = sorted({variable for name, others in aliases.items() for variable in (env_name(name), *others)})
    heading = "# `make docs` writes this. Compose takes a variable with no value from the shell, .env or --env-file.\n"
    return heading + "services:\n  settings:\n    environment:\n" + "".join(f"      {name}:\n" for name in variables)


def _codes():
    for kind, heading in _KINDS.items():
        yield from ("", f"## {heading}", "", "| Code | Meaning |", "|---|---|")
        for name, code in CODES.items():
            if kind == ("failed" if code.no_verdict else code.severity):
                yield f"| `{name}` | {code.meaning} |"
    yield ""


def _settings():
    for name, field in Settings.model_fields.items():
        if name in _SECTIONS:
            yield from ("", f"## {_SECTIONS[name]}", "", "| Variable | Default | Meaning |", "|---|---|---|")
        default = "" if field.default_factory else _shown(name, field.default)
        yield f"| `{env_name(name)}` | {default} | {field.description} |"
    yield ""


def _shown(name, value):
    if value in (None, ()):
        return ""
    if name.endswith("_bytes"):
        return f"`{value}` ({value // MIB} MiB)"
    if name.endswith("_seconds") and value >= DAY:
        return f"`{value}` ({value // DAY} d)"
    text = ",".join(value) if isinstance(value, tuple) else json.dumps(value).strip('"')
    return f"`{text}`"


def _schema(model):
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(mode="serialization"), indent=1) + "\n"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
