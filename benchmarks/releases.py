"""The starter flows of seven Langflow releases. Run this module to download them into build/."""

import json
import subprocess
import sys
import zipfile
from functools import cache

from tests.harness.model_server import MODEL
from tests.harness.processes import ROOT

FOLDER = ROOT / "build" / "starters"
# Langflow's release, and the version of the package that holds its starter flows.
VERSIONS = {
    "1.1": "0.1.4",
    "1.3": "0.3.4",
    "1.5": "0.5.1",
    "1.7": "0.7.3",
    "1.9": "0.9.6",
    "1.11": "0.11.6",
    "1.13": "1.13.0",
}
_SELF_CONTAINED = {
    *("ChatInput", "ChatOutput", "TextInput", "Prompt", "Prompt Template", "Memory", "CombineText", "MessagetoData"),
    *("Agent", "LanguageModelComponent", "OpenAIModel", "StructuredOutput", "StructuredOutputComponent"),
    *("parser", "ParserComponent", "ParseData", "ConditionalRouter", "TypeConverterComponent"),
}


@cache
def starters():
    """Each flow's bytes, by its release and its name."""
    found = {}
    for release, version in VERSIONS.items():
        if not (wheels := list(FOLDER.glob(f"langflow_base-{version}-*.whl"))):
            sys.exit("Run `python -m benchmarks.releases` first, or use `make bench-full`.")
        with zipfile.ZipFile(wheels[0]) as wheel:
            for path in sorted(wheel.namelist()):
                if "/starter_projects/" in path and path.endswith(".json"):
                    found[release, path.rpartition("/")[2].removesuffix(".json")] = wheel.read(path)
    return found


def components(saved):
    return [node for node in saved["data"]["nodes"] if node["type"] != "noteNode"]


def needs_only_a_model(saved):
    """A tool does not count, since the model need not call it."""
    edges = saved["data"]["edges"]
    tools = {edge["source"] for edge in edges if edge["data"]["targetHandle"].get("fieldName") == "tools"}
    return all(node["id"] in tools or node["data"]["type"] in _SELF_CONTAINED for node in components(saved))


def with_model(payload, url):
    """As its owner would set it up for the model server at `url`. Each variable is replaced by a value."""
    saved = json.loads(payload)
    for node in components(saved):
        for name, field in node["data"]["node"]["template"].items():
            if not isinstance(field, dict):
                continue
            if field.get("type") == "model" and field.get("model_type") != "embedding":
                field["value"] = [{"name": MODEL, "provider": "OpenAI", "metadata": {}}]
            elif name == "openai_api_base":
                field |= {"value": url, "load_from_db": False}
            elif name.endswith("api_key") or (field.get("load_from_db") and field.get("value")):
                field |= {"value": "a-value-of-the-flow", "load_from_db": False}
    return saved


if __name__ == "__main__":
    for version in VERSIONS.values():
        if not any(FOLDER.glob(f"langflow_base-{version}-*.whl")):
            download = ["download", "--quiet", "--no-deps", "--dest", FOLDER, f"langflow-base=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
