"""`celery -A worker` looks for the app here."""

import sys

from flow_assembler.model.errors import UnsupportedPlatformError
from flow_assembler.model.platforms import refuse_on_windows
from worker.exit_status import exit_status

try:
    refuse_on_windows("The worker", "Run it there or in a container; clients and the plugin reach it through Redis.")
except UnsupportedPlatformError as error:
    print(f"error[{error.code}]: {error}", file=sys.stderr)  # Celery would bury it in a traceback.
    sys.exit(exit_status(error))

from worker.broker.app import app

__all__ = ["app"]
