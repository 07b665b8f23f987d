"""Reads `.env` files as Langflow does, so that a worker and the commands get its Redis and its policy."""

import io
import json
import os
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from dotenv.main import DotEnv

from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import Settings, env_name

DISABLED = "PYTHON_DOTENV_DISABLED"  # python-dotenv's own switch, which Langflow obeys too.
# Settings that let code out of the sandbox, or say which code needs none.
_TRUSTING = {"sandbox", "sandbox_readable", "child_variables", "preload_modules", "components_path"}


def langflows_file() -> Path | None:
    """The nearest `.env` above Langflow's package, or above where that would be. The current folder plays no part."""
    if os.environ.get(DISABLED, "").lower() in ("1", "true", "t", "yes", "y"):
        return None
    langflow = find_spec("langflow")
    start = Path(langflow.origin if langflow and langflow.origin else sysconfig.get_path("purelib"))
    return next(filter(os.path.isfile, (folder / ".env" for folder in start.parents)), None)


def load(path: Path, *, override: bool, is_trusted: bool) -> list[str]:
    """Puts the file's variables into the environment, and returns the names of the settings that it left out.

    A file that is not trusted gives only settings, since PYTHONPATH and its like would run code outside the sandbox.
    """
    variables = {name: value for name, value in _read(path, override).items() if override or name not in os.environ}
    harmless, trusting = _variables_of(Settings.model_fields.keys() - _TRUSTING), _variables_of(_TRUSTING)
    os.environ.update({name: value for name, value in variables.items() if is_trusted or name.upper() in harmless})
    return [] if is_trusted else [name for name in variables if name.upper() in trusting]


def _read(path: Path, override: bool) -> dict[str, str]:
    malformed = SettingsError(f"The environment file {str(path)!r} is not text with lines of NAME=value.")
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data), errors="surrogateescape")
    except OSError as error:
        raise SettingsError(f"Cannot read the environment file {str(path)!r}: {error.strerror}.") from None
    except UnicodeError:
        raise malformed from None
    values = DotEnv(None, stream=io.StringIO(text, newline=None), override=override).dict()
    if "\0" in text or any("=" in name for name in values):
        raise malformed
    return {name: value for name, value in values.items() if value is not None}


def _variables_of(settings: set[str]) -> set[str]:
    aliases = (getattr(Settings.model_fields[name].validation_alias, "choices", ()) for name in settings)
    return set(map(env_name, settings)).union(*aliases)
