"""Prints the interface of the code in the current folder, as a list of facts. It needs a worker and its HTTP port.

A fact is `subject: statement`, worded so that an addition to the interface only adds facts.
"""

import ast
import dataclasses
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
import typing
import uuid
from pathlib import Path

import httpx
import redis
import typer.main
from celery.app.utils import find_app
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

import flow_assembler
import worker.cli

PACKAGES = ("flow_assembler", "tasks", "worker")
FLOW = "examples/flows/group.json"
PROTOCOLS = ("__enter__", "__exit__", "__aenter__", "__aexit__")
# The values of these labels depend on what the worker has done.
OPEN_LABELS = ("step", "le", "group")


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] in PACKAGES


def names():
    """The top level, and each class that its fields and results lead to."""
    public = {name: getattr(flow_assembler, name) for name in flow_assembler.__all__}
    yield from (f"flow_assembler: exports {name}" for name in public)
    waiting, seen = list(public.items()), list(public.values())
    for name, value in waiting:
        if inspect.isfunction(value):
            yield from signature(name, value)
        elif inspect.isclass(value):
            yield from members(name, value)
            for found in classes_in(annotations(value)):
                if found not in seen:
                    seen.append(found)
                    waiting.append((found.__name__, found))


def annotations(cls):
    fields = [field.annotation for field in getattr(cls, "model_fields", {}).values()]
    methods = [value for name, value in vars(cls).items() if inspect.isfunction(value) and not name.startswith("_")]
    results = [method.__annotations__.get("return") for method in methods]
    known = vars(sys.modules[cls.__module__])
    return fields + [known.get(each) if isinstance(each, str) else each for each in results]


def classes_in(hints):
    for hint in hints:
        if inspect.isclass(hint) and is_ours(hint) and hint.__name__.isidentifier():
            yield hint
        yield from classes_in(typing.get_args(hint))


def members(name, cls):
    for base in cls.__mro__[1:]:
        if base.__name__ in flow_assembler.__all__ or base.__module__ == "builtins":
            yield f"{name}: extends {base.__name__}"
    if issubclass(cls, Exception):
        yield f"{name}: has the code {cls.code}"
    if cls is flow_assembler.Settings:
        yield from settings(cls)
    elif issubclass(cls, BaseModel):
        yield from model_fields(name, cls)
    elif issubclass(cls, tuple) or dataclasses.is_dataclass(cls) or is_ours(cls.__init__):
        yield from signature(name, cls)
    if issubclass(cls, tuple):
        yield f"{name}: unpacks into {len(cls._fields)}"
    for member in {member for base in cls.__mro__ if is_ours(base) for member in vars(base)}:
        if (member.startswith("_") and member not in PROTOCOLS) or member.startswith("model_"):
            continue
        yield f"{name}: has {member}"
        if inspect.isroutine(value := getattr(cls, member)) and member not in PROTOCOLS:
            yield from signature(f"{name}.{member}", value)


def signature(name, function):
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    yield f"{name}(): is {'async' if is_async else 'blocking'}"
    for position, (argument, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name}(): takes any {parameter.kind.description}"
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name}(): takes {argument} at position {position}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name}(): takes {argument} by name"
        is_required = parameter.default is parameter.empty
        yield f"{name}(): " + (
            f"requires {argument}" if is_required else f"{argument} is {parameter.default!r} unless given"
        )


def model_fields(name, model):
    schema = model.model_json_schema(mode="serialization")
    for field, info in model.model_fields.items():
        yield f"{name}: {field} holds {kind_of(schema['properties'][field])}"
        if info.is_required():
            yield f"{name}: requires {field}"
        else:
            default = info.get_default(call_default_factory=True, validated_data={})
            yield f"{name}: {field} is {default!r} unless given"


def kind_of(schema):
    """A new status or kind changes this too, and rightly: a released reader would refuse it."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(kind_of, choices))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " | ".join(map(repr, values))
    inner = schema.get("items") or schema.get("additionalProperties")
    own = schema.get("type") or schema.get("$ref", "anything").rpartition("/")[2]
    return f"{own} of ({kind_of(inner)})" if isinstance(inner, dict) else own


def settings(cls):
    for name, info in cls.model_fields.items():
        variables = getattr(info.validation_alias, "choices", [(cls.model_config["env_prefix"] + name).upper()])
        yield from (f"Settings: {name} is read from {each} at position {at}" for at, each in enumerate(variables))
        if info.is_required():
            yield f"Settings: requires {name}"
        elif not info.default_factory:
            yield f"Settings: {name} is {info.default!r} unless given"


def imports_shown():
    """What the manual and the examples import. These are checked by importing, so a new manual drops none."""
    pages = [Path("README.md"), *Path("docs").rglob("*.md")]
    blocks = [block for page in pages for block in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)]
    for source in (*blocks, *(path.read_text() for path in Path("examples").glob("*.py"))):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in PACKAGES:
                yield from (f"import: {node.module}:{alias.name}" for alias in node.names)


def entry_points():
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    for group, points in ({"console_scripts": project["scripts"]} | project["entry-points"]).items():
        for name, target in points.items():
            assert callable(pkgutil.resolve_name(target))
            yield f"entry point: {group} {name} = {target}"
    yield from (f"celery -A worker: has the task {name}" for name in find_app("worker").tasks if "celery." not in name)


def moved_freely(name, is_it):
    """A value in a private module, wherever this release keeps it."""
    modules = [module for path, module in sys.modules.items() if path.partition(".")[0] in PACKAGES]
    return next(vars(module)[name] for module in modules if is_it(vars(module).get(name)))


def choices_of(annotation):
    is_literal = typing.get_origin(annotation) is typing.Literal
    return typing.get_args(annotation) if is_literal else getattr(annotation, "__members__", ())


def command_line(name, command):
    yield f"{name}: is a command"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = [f"argument {arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts
        count = "no value" if getattr(each, "is_flag", False) else "many values" if each.nargs < 0 else "a value"
        for spelling in spellings:
            yield f"{name}: takes {spelling} with {count}"
            yield from (f"{name}: {spelling} may be {choice}" for choice in choices_of(each.type_descriptor.annotation))
            yield f"{name}: " + (
                f"requires {spelling}" if each.required else f"{spelling} is {each.default} unless given"
            )
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_line(f"{name} {word}", inner)


def json_output(tenant):
    """The keys that a script may read, and the exit statuses that it may test."""
    for arguments in (
        ["assemble", FLOW, "examples/flows/broken.json", "--tenant", tenant],
        ["show", FLOW],
        ["check", FLOW, "--no-instantiate"],
        ["results", "--tenant", tenant],
        ["status"],
    ):
        command = [sys.executable, "-m", "flow_assembler", *arguments, "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        subject = f"flow-assembler {arguments[0]} --json"
        yield f"{subject}: exits with {done.returncode} for these flows"
        for line in done.stdout.splitlines():
            yield from (f"{subject}: prints {path}" for path in key_paths(json.loads(line), depth=2))


def key_paths(value, depth):
    if isinstance(value, list):
        yield from (path for item in value for path in key_paths(item, depth))
    elif isinstance(value, dict) and depth:
        for key, item in value.items():
            yield key
            yield from (f"{key}.{path}" for path in key_paths(item, depth - 1) if key != "timings")


def codes_and_actions():
    yield from (f"diagnostic code: {code}" for code in moved_freely("CODES", bool))
    for path in (path for package in PACKAGES for path in Path(package).rglob("*.py")):
        yield from (f"log action: {action}" for action in re.findall(r'"action": "(\w+)"', path.read_text()))


def routes_and_metrics(port):
    with flow_assembler.Client() as client:  # A group's gauges have no labels until there is a group.
        next(client.results("interface", timeout=1)).ack()
    answers = {
        path: httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False) for path in ("/livez", "/readyz", "/metrics")
    }
    yield from (f"route: {path} answers {answer.status_code}" for path, answer in answers.items())
    for family in text_string_to_metric_families(answers["/metrics"].text):
        for sample in family.samples:
            if not sample.name.endswith("_created"):
                yield f"metric {sample.name}: is of a {family.type}"
                for label, value in sample.labels.items():
                    yield f"metric {sample.name}: has the label {label}" + ("" if label in OPEN_LABELS else f"={value}")


def raw_protocol(tenant):
    """Uses each option as the manual gives it, and says what came of it."""
    connection = redis.Redis.from_url(os.environ["FLOW_ASSEMBLER_REDIS_URL"], decode_responses=True)
    script = connection.get("flow-assembler:submit-script")

    def submit(job, prefix="flow-assembler", **options):
        transaction = connection.pipeline()
        transaction.set(f"{prefix}:tenant:{tenant}:payload:{job}", Path(FLOW).read_bytes(), ex=60)
        transaction.eval(script, 0, json.dumps({"prefix": prefix, "ref": f"{tenant}:{job}"} | options))
        reply = transaction.execute(raise_on_error=False)[1]
        return "an error" if isinstance(reply, Exception) else reply

    options = {"flow_id": "a flow/1", "revision": str(2**62 + 1), "notify_task": "task", "notify_queue": tenant}
    for reason in ("run", "save", "warmup"):
        subject = f"raw submit of a {reason}"
        yield f"{subject}: replies {submit(reason, reason=reason, **options)}"
        ended = f"flow-assembler:tenant:{tenant}:outcome:{reason}"
        event = json.loads(connection.blmove(ended, ended, 4, "LEFT", "LEFT"))
        for field in ("job_id", "status", "reason", "flow_id", "revision", "flow_hash"):
            yield f"{subject}: ends with {field} {event[field]!r}"
        yield f"{subject}: replies {submit(reason, reason=reason, **options)} to a repeat"
        ((_, entry),) = connection.xrevrange("flow-assembler:results:assembled", count=1)
        yield f"{subject}: has its event on the stream: {json.loads(entry['event']) == event}"
        sent = [json.loads(message)["headers"]["task"] for message in connection.lpop(tenant, 10)]
        yield f"{subject}: notifies {sent}"
    yield f"raw submit of an unknown reason: replies {submit('wrong', reason='wrong')}"

    # No worker serves this prefix, so the jobs stay in the lists that an autoscaler watches.
    for queue in ("run", "save", "warmup", "large"):
        submit(queue, tenant, **({"reason": "save", "large": True} if queue == "large" else {"reason": queue}))
        yield f"raw submit to the queue {queue}: makes its length {connection.llen(f'{tenant}:queue:{queue}')}"
    connection.delete(*connection.keys(f"{tenant}:*"))


def facts(port):
    assert Path(worker.cli.__file__).is_relative_to(Path.cwd()), "Another tree's code was imported."
    tenant = uuid.uuid4().hex
    app = moved_freely("app", lambda value: isinstance(value, typer.Typer))
    yield from names()
    yield from imports_shown()
    yield from entry_points()
    yield from command_line("flow-assembler", typer.main.get_command(app))
    yield from json_output(tenant)
    yield from codes_and_actions()
    yield from routes_and_metrics(port)
    yield from raw_protocol(tenant)


if __name__ == "__main__":
    print(json.dumps(sorted(set(facts(sys.argv[1])))))
