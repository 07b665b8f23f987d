"""Python modules. Flows run in Langflow, so its packages decide, and the worker's only decide what can be checked."""

from collections.abc import Sequence

from flow_assembler.catalog.packages import package_of
from flow_assembler.langflow.database import Database
from flow_assembler.langflow.references.cases import Asked, Case
from flow_assembler.model.diagnostics import diagnose, quote
from flow_assembler.model.references import NamedReference, lacked_module
from flow_assembler.runtime.in_langflow.server_lookups import importable


def resolve(asked: Asked[NamedReference], database: Database) -> None:
    present = database.run(importable({each.name for _, each in asked}))
    for case, each in asked:
        if each.name not in present:
            told = {
                package_of(lacked_module(found) or "") for found in case.standing if found.vertex_id == each.vertex_id
            }
            if each.name not in told:
                cause = f"needs the module {quote(each.name)}, which is not installed in Langflow"
                hint = "Have its package installed where Langflow runs, as on the worker, and Langflow restarted."
                case.add(each.finding("langflow-lacks-package", cause, hint, stops_run=each.needed))


def excuse_the_worker(cases: Sequence[Case], database: Database) -> None:
    """A module that only the worker lacks is no fault of the flow."""
    lacks = [(case, found, module) for case in cases for found in case.standing if (module := lacked_module(found))]
    present = database.run(importable({module for _, _, module in lacks})) if lacks else set()
    for case, found, module in lacks:
        if module in present:
            case.withdrawn.append(found)
            message = (
                f"{found.message.removesuffix('.')} on the worker. Langflow has it, but the component is unchecked."
            )
            hint = "Have its package installed where the worker runs, as in Langflow, and the worker restarted."
            case.add(
                diagnose(
                    "worker-lacks-package", message, hint, vertex_id=found.vertex_id, field=found.field, line=found.line
                )
            )
