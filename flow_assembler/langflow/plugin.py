"""The `langflow.plugins` entry point."""

import os
from typing import Any

from flow_assembler.langflow.log import cause_of, log
from flow_assembler.model.errors import FlowAssemblerError
from flow_assembler.runtime.in_langflow.shield import shield_our_variables
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import env_name, load_settings
from flow_assembler.store.redis.connections import Connection


def register(app: Any) -> None:
    shield_our_variables()
    if not os.environ.get(env_name("redis_url")):
        return
    try:
        settings = load_settings()
        Connection(settings)  # It refuses a bad URL, and does not connect.
        installed_release()
    except FlowAssemblerError as error:
        log.error("flow-assembler is off, and no save is submitted. %s", cause_of(error))
        return
    from flow_assembler.langflow.routes import build_router
    from flow_assembler.langflow.service import Service

    has_quick_builds = settings.plugin_quick_builds and _install_quick_builds()
    app.include_router(build_router(Service(settings, has_quick_builds=has_quick_builds)))


def _install_quick_builds() -> bool:
    try:
        from flow_assembler.runtime.in_langflow import quick_builds

        quick_builds.install()
    except Exception as error:  # In an lfx that we do not know, even the import may fail.
        log.warning("flow-assembler leaves Langflow's builds as they are. %s", cause_of(error))
        return False
    return True
