"""Which package supplies a module or a model provider, and whether it is installed. Nothing here imports one."""

import re
import sys
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import find_spec

from flow_assembler.catalog import installation

# Where the name to install is not the name to import.
_DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "pymupdf",
    "git": "gitpython",
    "google.auth": "google-auth",
    "google.oauth2": "google-auth",
    "google.protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "jwt": "pyjwt",
    "langflow": "langflow-base",
    "mem0": "mem0ai",
    "PIL": "pillow",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "tavily": "tavily-python",
    "weaviate": "weaviate-client",
    "yaml": "pyyaml",
}
# Many packages share these, and each is named for its path below.
_NAMESPACES = frozenset({"azure", "azure.ai", "azure.search", "azure.storage", "google", "google.cloud"})

# Bundles that Langflow's own package lists, and of which lfx keeps no trace.
_OWN_DISTRIBUTION = frozenset(
    {
        *("arxiv", "confluent", "docling", "duckduckgo", "empiriolabs", "firecrawl", "ibm", "microsoft", "nextplaid"),
        *("oracle", "paddle", "serpingapi", "serply", "slack", "valkey", "vllm"),
    }
)

# The module that lfx imports, when a component runs, for the provider of the model that is chosen in it.
_LANGUAGE_MODULES = {
    "Anthropic": "langchain_anthropic",
    "Azure AI Foundry": "langchain_azure_ai",
    "Azure OpenAI": "langchain_openai",
    "Google Generative AI": "langchain_google_genai",
    "Groq": "langchain_groq",
    "IBM WatsonX": "langchain_ibm",
    "IBM watsonx.ai": "langchain_ibm",
    "Ollama": "langchain_ollama",
    "OpenAI": "langchain_openai",
    "OpenRouter": "langchain_openai",
}
_EMBEDDING_MODULES = _LANGUAGE_MODULES | {"Azure AI Foundry": "langchain_openai"}


def provider_module(provider: str, *, embeds: bool) -> str | None:
    return (_EMBEDDING_MODULES if embeds else _LANGUAGE_MODULES).get(provider)


@lru_cache(maxsize=256)
def bundle_distribution(bundle: str) -> str | None:
    """None unless it is known, since a guess could name a stranger's package."""
    if bundle in _OWN_DISTRIBUTION:
        return f"lfx-{bundle}"
    named = re.search(r"pip install\s+(lfx-[a-z-]+)", installation.moved_package(bundle))
    return named[1] if named else None


def is_namespace(module: str) -> bool:
    return module in _NAMESPACES


def is_third_party(module: str) -> bool:
    """lfx serves imports from `langflow` too."""
    package = module.partition(".")[0]
    return package not in sys.stdlib_module_names and package not in ("lfx", "langflow")


@lru_cache(maxsize=4096)
def is_installed(package: str) -> bool:
    """`package` is a top-level name: to look for a module below one would import it."""
    return package in sys.modules or find_spec(package) is not None


def package_of(module: str) -> str:
    """Its top level, or as much more as leads out of a namespace."""
    name, *rest = module.split(".")
    while name in _NAMESPACES and rest:
        name += f".{rest.pop(0)}"
    return name


def comes_with_lfx(package: str) -> bool:
    """Whoever has lfx has it too."""
    return "." not in package and is_installed(package) and distribution_of(package) in _required_by_lfx()


@cache
def _required_by_lfx() -> frozenset[str]:
    unconditional = (each for each in metadata.requires("lfx") or () if ";" not in each)
    return frozenset(re.split(r"[^\w-]", each)[0].lower().replace("_", "-") for each in unconditional)


@lru_cache(maxsize=4096)
def distribution_of(module: str) -> str:
    """The name to install. For a module that is neither installed nor in our table, it is a guess from its name."""
    name = package_of(module)
    # In a requirements file, a name that starts with a dash would be an option of pip's.
    guess = _DISTRIBUTIONS.get(name) or name.replace("_", "-").replace(".", "-").lower().strip("-") or name
    if "." not in name and is_installed(name) and not any(metadata.distributions(name=guess)):
        return min(_owners().get(name, [guess])).replace("_", "-").lower()
    return guess


@cache
def _owners() -> Mapping[str, list[str]]:
    """Reads every package's list of files, so it is the last resort."""
    return metadata.packages_distributions()
