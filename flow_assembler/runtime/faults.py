"""Turns an exception from component code into a diagnostic that its author can act on."""

import sys
import traceback
from importlib.util import find_spec

from pydantic import ValidationError

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import quote, shorten
from flow_assembler.runtime.compiler import FILENAME, NoComponentClassError
from flow_assembler.runtime.imports import ImportFailedError
from flow_assembler.settings import env_name

_LONGEST_CAUSE = 5_000
# Where the name to install is not the name to import.
_DISTRIBUTIONS = {
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "pymupdf",
    "git": "gitpython",
    "googleapiclient": "google-api-python-client",
    "langflow": "langflow-base",
    "mem0": "mem0ai",
    "PIL": "pillow",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "tavily": "tavily-python",
    "weaviate": "weaviate-client",
    "yaml": "pyyaml",
}


def explain(raised: BaseException) -> DiagnosticDraft:
    chain = _chain(raised)
    error = chain[1] if isinstance(raised, ImportFailedError) else raised
    line = next(filter(None, map(_line, chain)), None)
    where = f" at line {line} of its code" if line else ""

    if _ran_out_of_memory(raised):
        hint = f"Move heavy work into an output's method, or raise {env_name('child_memory_bytes')}."
        return DiagnosticDraft(code="component-crashed", cause=f"ran out of memory{where}", hint=hint, line=line)
    if isinstance(error, SystemExit):
        hint = "Raise an exception instead of exiting."
        return DiagnosticDraft(code="component-crashed", cause=f"tried to end its process{where}", hint=hint, line=line)
    if module := _missing_module(error):
        return _missing_package(module, where, line)
    if isinstance(error, NoComponentClassError):
        cause, hint = "has no component class in its code", "Define a class that inherits from `Component`."
    elif isinstance(error, SyntaxError):
        cause, hint = f"has a syntax error{where}: {error.msg}", "Mend the code in Langflow's editor."
    else:
        cause = f"raised {type(error).__name__}{where}: {_describe(error)}"
        hint = "Update the component in Langflow, or mend its code."
    cause = shorten(cause, _LONGEST_CAUSE).encode(errors="replace").decode()  # JSON has no lone surrogates.
    return DiagnosticDraft(code="component-error", cause=cause, hint=hint, field="code", line=line)


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and not any(error is link for link in chain):
        chain.append(error)
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = inner or error.__cause__ or error.__context__
    return chain


def _ran_out_of_memory(raised: BaseException) -> bool:
    """Follows every link, where `_chain` follows one: a rejection would be cached, but memory may be there later."""
    pending: list[BaseException | None] = [raised]
    seen = set()
    while pending:
        error = pending.pop()
        if isinstance(error, MemoryError):
            return True
        if error is not None and id(error) not in seen:
            seen.add(id(error))
            pending += [error.__cause__, error.__context__]
            pending += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return False


def _line(error: BaseException) -> int | None:
    if isinstance(error, ImportFailedError):
        return error.line
    if isinstance(error, SyntaxError) and error.filename == FILENAME:
        return error.lineno
    frames = traceback.walk_tb(error.__traceback__)
    return next(reversed([line for frame, line in frames if frame.f_code.co_filename == FILENAME]), None)


def _missing_module(error: BaseException) -> str | None:
    """The module that could not be found, if installing something could supply it."""
    chain = _chain(error)
    # Code that catches the error often raises its own, with advice. Any other exception is a fault of its own.
    if not isinstance(error, ImportError) and error.__cause__ is None:
        return None
    module = next((link.name for link in chain if isinstance(link, ModuleNotFoundError) and link.name), None)
    if not (isinstance(module, str) and module.isprintable()):
        return None
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or (package in ("lfx", "langflow") and find_spec(package)):
        return None
    return module


def _missing_package(module: str, where: str, line: int | None) -> DiagnosticDraft:
    distribution = _DISTRIBUTIONS.get(module, module.replace("_", "-"))
    remedy = (
        f"Install the package that provides {quote(module)}, or the release of it that the component was written for,"
        if "." in module
        else f"Install {quote(distribution)}, or the package that provides this module,"
    )
    return DiagnosticDraft(
        code="missing-package",
        cause=f"needs the module {quote(module)}{where}, which is not installed",
        hint=f"{remedy} where the worker runs, and restart the worker.",
        field="code",
        line=line,
    )


def _describe(error: BaseException) -> str:
    try:
        if isinstance(error, ValidationError):  # Its own text quotes the input, and ends in a link.
            return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return str(error)
    except Exception:
        return "(its message cannot be read)"
