"""Writes changed flows back into the file that they were read from, in one step."""

import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from flow_assembler.flows.files import FlowFile
from flow_assembler.flows.positions import FileText
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import FlowError

Replacements = Sequence[tuple[FlowFile, bytes]]


def write_back(path: str, replacements: Replacements) -> None:
    """Raises `FlowError`, and then the file is as it was."""
    target = Path(path).resolve()
    try:
        data = target.read_bytes()
        _replace(target, (_in_zip if replacements[0][0].member else _in_json)(data, replacements))
    except OSError as error:
        raise _unwritable(replacements[0][0], error.strerror or type(error).__name__) from None
    except (ValueError, LookupError, zipfile.BadZipFile):
        raise _unwritable(replacements[0][0], "it has changed since it was read") from None


def _in_json(data: bytes, replacements: Replacements) -> bytes:
    text, flows = FileText(data, flows=len(replacements)), {}
    for file, new in replacements:
        if file.data == data:
            return new
        if text.of_flow(file.number) != file.data:
            raise LookupError
        flows[file.number] = new.decode(json.detect_encoding(new))
    return text.with_flows(flows)


def _in_zip(data: bytes, replacements: Replacements) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w") as new:
        if {file.member for file, _ in replacements} - set(old.namelist()):
            raise LookupError
        new.comment = old.comment
        for member in old.infolist():
            own, content = [each for each in replacements if each[0].member == member.filename], old.read(member)
            new.writestr(member, _in_json(content, own) if own else content)
    return packed.getvalue()


def _replace(target: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=".flow-assembler-", dir=target.parent) as folder:
        with (draft := Path(folder, "draft")).open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        shutil.copymode(target, draft)
        draft.replace(target)


def _unwritable(file: FlowFile, cause: str) -> FlowError:
    return FlowError(diagnose("unwritable-file", f"Cannot write {file.origin}: {cause}.", "It is left as it was."))
