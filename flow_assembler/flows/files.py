"""Finds flows in files, folders, ZIP exports and standard input. One bad file never stops the others."""

import io
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from lzma import LZMAError
from pathlib import Path, PurePath
from typing import IO, Any

from flow_assembler.flows import limits, reading
from flow_assembler.flows.canonical import CanonicalFlow, canonicalize_saved
from flow_assembler.flows.positions import FileText, Position
from flow_assembler.model.diagnostics import Diagnostic, diagnose
from flow_assembler.model.errors import FlowError
from flow_assembler.settings import Settings, load_settings

Exclude = Callable[[str], bool]

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
# zipfile raises RuntimeError for a password, and NotImplementedError, a subclass, for an unknown method.
_READ_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, LZMAError)


@dataclass(frozen=True)
class FlowFile:
    """One flow's bytes, ready for `assemble` or `submit`, or the `fault` that kept them from being read."""

    origin: str
    name: str | None = None
    data: bytes = field(default=b"", repr=False)
    fault: Diagnostic | None = None
    # Kept from the parse that found the flow, so that no later step parses it again. None if it is no sound flow.
    canonical: CanonicalFlow | None = field(default=None, repr=False, compare=False)
    path: str | None = field(default=None, compare=False)  # The JSON or ZIP file. None for standard input.
    locator: Callable[[Diagnostic], Position] | None = field(default=None, repr=False, compare=False)
    title: str | None = None  # What a person calls it, where `origin` is only an id.
    id: str | None = None  # The one that its Langflow gave it.
    member: str | None = None  # Its file within a ZIP.
    number: int = 1  # Among the flows of its JSON file.

    def position(self, diagnostic: Diagnostic) -> Position:
        """Where in the file at `path` the diagnostic's subject stands. In a ZIP, that is always its start."""
        return self.locator(diagnostic) if self.locator else Position()


def read_flows(
    paths: Iterable[str | os.PathLike[str]], *, settings: Settings | None = None, exclude: Exclude | None = None
) -> Iterator[FlowFile]:
    """Each flow under these paths, one at a time. `-` is standard input.

    `exclude` is asked about the path of each file, ZIP member and folder; a folder's ends in a slash.
    """
    settings, exclude = settings or load_settings(), exclude or (lambda _: False)
    for given in (os.fspath(path) for path in paths):
        # `Path.is_dir` raises for a name that is too long or out of reach. Opening it reports that, as a fault.
        is_folder = given != "-" and os.path.isdir(given)  # noqa: PTH112
        if given != "-" and exclude(f"{given}/" if is_folder else given):
            continue
        found = [str(path) for path in sorted(_search(given, exclude))] if is_folder else [given]
        if not found:
            yield replace(_unreadable(_origin(given), "the folder holds no .json or .zip file to read"), path=given)
        for path in found:
            for file in _read_path(path, settings, exclude):
                yield file if path == "-" else replace(file, path=path)


def _search(folder: str, exclude: Exclude) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not (name.startswith(".") or exclude(f"{Path(parent, name)}/"))]
        paths = (Path(parent, name) for name in names if _is_wanted(PurePath(name), ".json", ".zip"))
        yield from (path for path in paths if not exclude(str(path)))


def _origin(path: str) -> str:
    # A name that is not UTF-8 arrives with surrogates, which no JSON or terminal takes.
    return "<stdin>" if path == "-" else os.fsencode(path).decode(errors="replace")


def _is_wanted(path: PurePath, *suffixes: str) -> bool:
    # macOS adds `__MACOSX/._name.json` beside each file that it packs.
    return path.suffix.lower() in suffixes and not any(part.startswith(".") and part != ".." for part in path.parts)


def _read_path(path: str, settings: Settings, exclude: Exclude) -> Iterator[FlowFile]:
    origin = _origin(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            head = stream.read(4)
            if head not in _ZIP_MAGIC:
                yield from _split(origin, _read_bounded(stream, "max_flow_bytes", settings, head), settings)
            else:
                whole = (
                    stream if stream.seekable() else io.BytesIO(_read_bounded(stream, "max_zip_bytes", settings, head))
                )
                yield from _read_zip(origin, whole, settings, exclude)
    except _READ_ERRORS as error:
        yield _failure(origin, error)


def _read_bounded(stream: IO[bytes], setting: str, settings: Settings, head: bytes = b"") -> bytes:
    chunks, size = [head], len(head)
    while chunk := stream.read(1024 * 1024):
        chunks.append(chunk)
        size += len(chunk)
        limits.enforce(setting, size, settings)
    return b"".join(chunks)


def _read_zip(origin: str, stream: IO[bytes], settings: Settings, exclude: Exclude) -> Iterator[FlowFile]:
    with zipfile.ZipFile(stream) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
        limits.enforce("max_zip_files", len(files), settings)
        # zipfile never unpacks more than a member's stated size, so a lying header gains nothing.
        limits.enforce("max_zip_bytes", sum(member.file_size for member in files), settings)
        members = [member for member in files if _is_wanted(PurePath(member.filename), ".json")]
        if not members:
            yield _unreadable(origin, "the ZIP holds no .json file")
        for member in members:
            inside = f"{origin}/{member.filename}"
            if exclude(inside):
                continue
            try:
                limits.enforce("max_flow_bytes", member.file_size, settings)
                with archive.open(member) as unpacked:
                    data = _read_bounded(unpacked, "max_flow_bytes", settings)
                yield from (
                    replace(each, locator=None, member=member.filename) for each in _split(inside, data, settings)
                )
            except _READ_ERRORS as error:
                yield _failure(inside, error)


def _split(origin: str, data: bytes, settings: Settings) -> Iterator[FlowFile]:
    try:
        documents = reading.split(reading.load(data, settings))
    except FlowError:
        documents = [None]  # Passed on as it is, so that it gets its job and its event like any other rejection.
    text = FileText(data, len(documents))
    for number, document in enumerate(documents, 1):
        inside, own = (origin, data) if len(documents) == 1 else (f"{origin}#{number}", text.of_flow(number))
        locator = partial(text.position, flow_number=number)
        flow_id = found if isinstance(found := reading.at(document, "id"), str) else None
        canonical = _canonical(document, own, settings)
        yield FlowFile(inside, _name(document), own, canonical=canonical, locator=locator, id=flow_id, number=number)


def _canonical(document: Any, data: bytes, settings: Settings) -> CanonicalFlow | None:
    with suppress(FlowError):
        reading.refuse_long_integers(data)
        return canonicalize_saved(reading.read_document(document, settings), settings)
    return None


def _name(document: Any) -> str | None:
    with suppress(FlowError):
        return reading.unwrap(document).name
    return None


def _failure(origin: str, error: Exception) -> FlowFile:
    if isinstance(error, FlowError):
        return FlowFile(origin, fault=error.diagnostic)
    return _unreadable(origin, getattr(error, "strerror", None) or str(error))


def _unreadable(origin: str, cause: str) -> FlowFile:
    hint = "Give a flow's JSON file, a ZIP export, or a folder of them."
    return FlowFile(origin, fault=diagnose("unreadable-file", f"Cannot read {origin}: {cause}.", hint))
