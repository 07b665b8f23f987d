"""`celery -A worker` looks for the app here."""

import os
import sys

import click

from flow_assembler.model.errors import FlowAssemblerError, refuse_on_windows
from flow_assembler.settings import env_name
from worker import env_files
from worker.exit_status import exit_status


def _obey_broker_flag() -> None:
    """`celery -b URL` is `--redis-url`. CELERY_BROKER_URL alone is not: it may be meant for another Celery app."""
    context = click.get_current_context(silent=True)
    if context and context.find_root().get_parameter_source("broker") == click.core.ParameterSource.COMMANDLINE:
        os.environ[env_name("redis_url")] = context.find_root().params["broker"]
        os.environ.pop("CELERY_BROKER_URL", None)


try:
    refuse_on_windows("The worker", "Run it there or in a container; clients and the plugin reach it through Redis.")
    if found := env_files.langflows_file():
        env_files.load(found, override=False, is_trusted=True)
    _obey_broker_flag()
    from worker.broker.app import app
except FlowAssemblerError as error:
    print(f"error[{error.code}]: {error}", file=sys.stderr)  # Celery would bury it in a traceback.
    sys.exit(exit_status(error))

__all__ = ["app"]
