"""Turns an exception from component code into a diagnostic that its author can act on."""

import sys
import traceback
from importlib.util import find_spec
from itertools import islice

from pydantic import ValidationError

from flow_assembler.catalog.packages import distribution_of, is_namespace
from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import quote, shorten
from flow_assembler.runtime.loading.compiler import FILENAME, NoComponentClassError
from flow_assembler.runtime.loading.imports import ImportFailedError, NameGoneError, failures
from flow_assembler.settings import env_name

_LONGEST_CAUSE = 5_000
_MOST_FAULTS = 100
_UPDATE = "Update the component in Langflow, or mend the import in its code."


def explain_all(raised: BaseException) -> list[DiagnosticDraft]:
    """If an import failed, each of the source's imports that fails for a reason of its own."""
    first = explain(raised)
    if not isinstance(raised, ImportFailedError) or first.code == "component-crashed":
        return [first]
    drafts: dict[str, DiagnosticDraft] = {}
    for failure in islice(failures(raised.imports), _MOST_FAULTS):
        failure.imports = raised.imports
        drafts.setdefault(describe(failure.__cause__ or failure), explain(failure))
    return list(drafts.values()) or [first]


def explain(raised: BaseException) -> DiagnosticDraft:
    chain = _chain(raised)
    error = chain[1] if isinstance(raised, ImportFailedError) else raised
    line = next(filter(None, map(_line, chain)), None)
    where = f" at line {line} of its code" if line else ""

    # A rejection would be cached, but memory may be there later.
    if any(isinstance(link, MemoryError) for link in linked_errors(raised)):
        hint = f"Move heavy work into an output's method, or raise {env_name('child_memory_bytes')}."
        return DiagnosticDraft(code="component-crashed", cause=f"ran out of memory{where}", hint=hint, line=line)
    if isinstance(error, SystemExit):
        hint = "Raise an exception instead of exiting."
        return DiagnosticDraft(code="component-crashed", cause=f"tried to end its process{where}", hint=hint, line=line)
    module = _missing_module(error)
    if module and _is_relative(raised, module):
        cause = f"imports {quote(f'.{module}')}{where}, but a component in a flow has no files beside it"
        hint = "Paste that file's code into the component, or put it into an installed package and import it by name."
    elif module and not _is_part_of_installed(module):
        return _missing_package(module, where, line)
    elif module:
        cause = f"imports the module {quote(_as_written(module))}{where}, which {_installed(module)} does not have"
        hint = f"No package supplies it: it was moved or removed. {_successor(module)}{_UPDATE}"
    elif isinstance(error, NameGoneError):
        cause = f"raised ImportError{where}: {error}"
        hint = f"The name is not in {_installed(error.name or '')}, so it may have been moved or removed. {_UPDATE}"
    elif isinstance(error, NoComponentClassError):
        cause, hint = "has no component class in its code", "Define a class that inherits from `Component`."
    elif isinstance(error, SyntaxError):
        cause, hint = f"has a syntax error{where}: {error.msg}", "Mend the code in Langflow's editor."
    else:
        cause = f"raised {type(error).__name__}{where}: {describe(error)}"
        hint = "Update the component in Langflow, or mend its code."
    cause = shorten(cause, _LONGEST_CAUSE).encode(errors="replace").decode()  # JSON has no lone surrogates.
    # No type of exception shows that running code failed through its own fault: any may stem from a refused connection.
    is_in_text = isinstance(error, SyntaxError) and error.filename == FILENAME
    may_pass = not (module or is_in_text or isinstance(error, NameGoneError | NoComponentClassError))
    return DiagnosticDraft(code="component-error", cause=cause, hint=hint, field="code", line=line, may_pass=may_pass)


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and not any(error is link for link in chain):
        chain.append(error)
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = inner or error.__cause__ or error.__context__
    return chain


def linked_errors(raised: BaseException) -> list[BaseException]:
    """Follows every link, where `_chain` follows one."""
    found: dict[int, BaseException] = {}
    pending: list[BaseException | None] = [raised]
    while pending:
        if (error := pending.pop()) is not None and id(error) not in found:
            found[id(error)] = error
            pending += [error.__context__, error.__cause__]
            pending += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return list(found.values())


def _line(error: BaseException) -> int | None:
    if isinstance(error, ImportFailedError):
        return error.line
    if isinstance(error, SyntaxError) and error.filename == FILENAME:
        return error.lineno
    frames = traceback.walk_tb(error.__traceback__)
    return next(reversed([line for frame, line in frames if frame.f_code.co_filename == FILENAME]), None)


def _missing_module(error: BaseException) -> str | None:
    """The module that could not be found."""
    chain = _chain(error)
    # Code that catches the error often raises its own, with advice. Any other exception is a fault of its own.
    if not isinstance(error, ImportError) and error.__cause__ is None:
        return None
    module = next((link.name for link in chain if isinstance(link, ModuleNotFoundError) and link.name), None)
    return module if isinstance(module, str) and module.isprintable() else None


def _is_relative(raised: BaseException, module: str) -> bool:
    imports = raised.imports if isinstance(raised, ImportFailedError) else ()
    return any(each.is_relative and f"{each.module}.".startswith(f"{module}.") for each in imports)


def _is_part_of_installed(module: str) -> bool:
    """Whether the module's place is inside a package that is there, so that no other package could supply it."""
    package, parent = module.partition(".")[0], module.rpartition(".")[0]
    if package in sys.stdlib_module_names or (package in ("lfx", "langflow") and find_spec(package)):
        return True
    # A namespace, such as `google`, has no file, and takes parts from any package.
    return not is_namespace(parent) and getattr(sys.modules.get(parent), "__file__", None) is not None


def _as_written(module: str) -> str:
    """lfx looks in `langchain_classic` for what `langchain` lacks."""
    return module.replace("langchain_classic.", "langchain.", 1)


def _installed(module: str) -> str:
    package = _as_written(module).partition(".")[0]
    return "this release of Python" if package in sys.stdlib_module_names else f"the installed {quote(package)}"


def _successor(module: str) -> str:
    return "Import from `pydantic` instead. " if module.endswith(".pydantic_v1") else ""


def _missing_package(module: str, where: str, line: int | None) -> DiagnosticDraft:
    remedy = (
        f"Install the package that provides {quote(module)}, which may be {quote(distribution_of(module))},"
        if "." in module
        else f"Install {quote(distribution_of(module))}, or the package that provides this module,"
    )
    return DiagnosticDraft(
        code="missing-package",
        cause=f"needs the module {quote(module)}{where}, which is not installed",
        hint=f"{remedy} in Langflow and where the worker runs, and restart both.",
        field="code",
        line=line,
    )


def describe(error: BaseException) -> str:
    try:
        if isinstance(error, ValidationError):  # Its own text quotes the input, and ends in a link.
            return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return str(error)
    except Exception:
        return "(its message cannot be read)"
