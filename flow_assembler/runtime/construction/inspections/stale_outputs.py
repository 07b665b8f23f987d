"""A saved output whose method the code no longer has."""

from collections.abc import Iterator

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import REBUILD, quote, suggest
from flow_assembler.runtime.construction.inspections.live import LiveComponent


def inspect(live: LiveComponent) -> Iterator[DiagnosticDraft]:
    instance = live.instance
    for output in instance._outputs_map.values():
        method = output.method
        # Run Flow gives each instance the methods for its own outputs.
        if method and not hasattr(type(instance), method) and not callable(getattr(instance, method, None)):
            used = live.vertex.edges_source_names if live.vertex.outgoing_edges else [output.name]
            methods = [each.method for each in instance.outputs if each.method]
            yield DiagnosticDraft(
                code="stale-output",
                cause=f"has an output {quote(output.name)} that calls {quote(method)}, which its code does not define",
                hint=f"{suggest(method, methods, 'output methods')} {REBUILD}",
                field=output.name,
                fails_vertex=output.name in used and not live.overrides("_pre_run_setup", "_build_results"),
            )
