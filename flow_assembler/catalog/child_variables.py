"""Which of the worker's environment variables component code gets."""

import os
import re

from flow_assembler.settings import Settings

# A name's words are matched whole, so that TIKTOKEN and TOKENIZERS pass. People also run words together: PGPASSWORD.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PRIVATE_WORD = re.compile(
    r"""
      (REDIS|VALKEY|CELERY).* | .*(REDIS|BROKERS?)
    | .*(PASSW|PASSPHRASE|PASSCODE|SECRET(?!AR)|CREDENTIAL|APIKEY|ACCESSKEY).*
    | (DB|PG|SSH|SQL|MYSQL|SMTP|MAIL|FTP|ADMIN|ROOT|USER|KEY|STORE|KEYSTORE)?(PASS|PWD|PW)
    | (?!TIKTOKEN$).*TOKENS? | (?!(MON|DON|TUR|HOC|JOC|WHIS|HOT)KEYS?$).*KEYS? | .*(KEY|TOKEN)(FILE|STORE|TAB|PATH|ID)
    | PAT | CREDS? | DSN | JWT | BEARER | COOKIES? | WEBHOOK | AUTHORIZATION | CONNSTR(ING)?
    """,
    re.VERBOSE,
)
_PRIVATE_PHRASE = re.compile(r"FLOW_ASSEMBLER|MULTIPROC_DIR|CONN(ECTION)?_STR(ING)?$|AUTH$", re.I)
_PRIVATE_VALUE = re.compile(r"(redis|valkey|sentinel|unix)[\w+]*://|://.*[@?]|\b(password|pwd)=|PRIVATE KEY-", re.I)
_ORDINARY_NAME = re.compile(r"PWD|(\w+_)?(MAX|MIN|NUM)_(\w+_)?TOKENS")

# All that passes into the sandbox unasked. docs/operate/security.md lists the same.
SANDBOX_VARIABLES = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "TZDIR", "USER", "LOGNAME"),
    *("PYTHON*", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH", "LD_PRELOAD", "MALLOC_*"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "DO_NOT_TRACK", "USER_AGENT"),
    *("TIKTOKEN_CACHE_DIR", "NLTK_DATA", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"),
    *("TOKENIZERS_PARALLELISM", "ASTRA_CLOUD_DISABLE_COMPONENT", "LFX_DEV", "LANGFLOW_LOG_LEVEL"),
    *("LANGFLOW_ALLOW_*", "LANGFLOW_BLOCK_*", "LANGFLOW_RESTRICT_*", "LANGFLOW_SSRF_*", "LANGFLOW_FEATURE_*"),
    *("LANGFLOW_COMPONENTS_PATH", "LANGFLOW_COMPONENTS_INDEX_PATH", "LANGFLOW_SEED_DIR"),
)
_SANDBOX_NAME = re.compile("|".join(SANDBOX_VARIABLES).replace("*", ".*"))


def for_children(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _passes(name, value, settings)}


def _passes(name: str, value: str, settings: Settings) -> bool:
    if name in settings.child_variables:
        return True
    if settings.sandbox == "on" and not _SANDBOX_NAME.fullmatch(name):
        return False
    return not (_is_private(name) or _PRIVATE_VALUE.search(value))


def _is_private(name: str) -> bool:
    if _ORDINARY_NAME.fullmatch(name):
        return False
    words = (word.upper() for word in _WORDS.findall(name))
    return bool(_PRIVATE_PHRASE.search(name)) or any(map(_PRIVATE_WORD.fullmatch, words))
