"""Finds flows in files, folders, ZIP exports and standard input. One bad file never stops the others."""

import io
import os
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from lzma import LZMAError
from pathlib import Path, PurePath
from typing import IO, Any

from flow_assembler.flows import limits, reading
from flow_assembler.flows.canonical import CanonicalFlow, canonicalize_saved
from flow_assembler.model.diagnostics import Diagnostic, diagnose
from flow_assembler.model.errors import FlowError
from flow_assembler.settings import Settings, load_settings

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


def read_flows(paths: Iterable[str | os.PathLike[str]], *, settings: Settings | None = None) -> Iterator[FlowFile]:
    """Each flow under these paths, one at a time. `-` is standard input."""
    settings = settings or load_settings()
    for given in (os.fspath(path) for path in paths):
        if given == "-" or not _is_folder(given):
            yield from _read_path(given, settings)
        elif found := _search(Path(given)):
            for path in found:
                yield from _read_path(str(path), settings)
        else:
            yield _unreadable(_origin(given), "the folder holds no .json or .zip file")


def _search(folder: Path) -> list[Path]:
    wanted = (path for path in folder.rglob("*") if _is_wanted(path.relative_to(folder), ".json", ".zip"))
    return sorted(path for path in wanted if not _is_folder(path))


def _is_folder(path: str | Path) -> bool:
    # `Path.is_dir` raises for a name that is too long or out of reach. Opening it reports that, as a fault.
    return os.path.isdir(path)  # noqa: PTH112


def _origin(path: str) -> str:
    # A name that is not UTF-8 arrives with surrogates, which no JSON or terminal takes.
    return "<stdin>" if path == "-" else os.fsencode(path).decode(errors="replace")


def _is_wanted(path: PurePath, *suffixes: str) -> bool:
    # macOS adds `__MACOSX/._name.json` beside each file that it packs.
    return path.suffix.lower() in suffixes and not any(part.startswith(".") and part != ".." for part in path.parts)


def _read_path(path: str, settings: Settings) -> Iterator[FlowFile]:
    origin = _origin(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            head = stream.read(4)
            if head not in _ZIP_MAGIC:
                yield from _split(origin, _read_bounded(stream, "max_flow_bytes", settings, head), settings)
            elif stream.seekable():
                yield from _read_zip(origin, stream, settings)
            else:
                yield from _read_zip(
                    origin, io.BytesIO(_read_bounded(stream, "max_zip_bytes", settings, head)), settings
                )
    except _READ_ERRORS as error:
        yield _failure(origin, error)


def _read_bounded(stream: IO[bytes], setting: str, settings: Settings, head: bytes = b"") -> bytes:
    chunks, size = [head], len(head)
    while chunk := stream.read(1024 * 1024):
        chunks.append(chunk)
        size += len(chunk)
        limits.enforce(setting, size, settings)
    return b"".join(chunks)


def _read_zip(origin: str, stream: IO[bytes], settings: Settings) -> Iterator[FlowFile]:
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
            try:
                limits.enforce("max_flow_bytes", member.file_size, settings)
                with archive.open(member) as unpacked:
                    data = _read_bounded(unpacked, "max_flow_bytes", settings)
                yield from _split(inside, data, settings)
            except _READ_ERRORS as error:
                yield _failure(inside, error)


def _split(origin: str, data: bytes, settings: Settings) -> Iterator[FlowFile]:
    try:
        documents, is_sound = reading.parse_collection(data, settings)
    except FlowError:
        # Passed on as it is, so that it gets its job and its event like any other rejection.
        documents, is_sound = [None], False
    for number, document in enumerate(documents, 1):
        inside = origin if len(documents) == 1 else f"{origin}#{number}"
        try:
            own = data if len(documents) == 1 else reading.to_bytes(document, settings)
            yield FlowFile(inside, _name(document), own, canonical=_canonical(document, settings) if is_sound else None)
        except FlowError as error:
            yield _failure(inside, error)


def _canonical(document: Any, settings: Settings) -> CanonicalFlow | None:
    with suppress(FlowError):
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
