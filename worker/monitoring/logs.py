"""One JSON object a line, on standard error. Our own records carry a stable `action`."""

import logging
import traceback
from datetime import UTC, datetime

import orjson

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "data"}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip().encode(errors="replace").decode(),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info and record.exc_info[0]:
            # An exception's text may quote a flow's secret. Its type and place are enough to find the fault.
            frames = traceback.extract_tb(record.exc_info[2])
            extra["exception"] = record.exc_info[0].__name__
            extra["frames"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[-8:]]
        return orjson.dumps(line | extra, default=str).decode()


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for ours in ("flow_assembler", "tasks", "worker"):
        logging.getLogger(ours).setLevel(level)
