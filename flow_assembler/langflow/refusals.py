"""Keeps from the workers a flow that Langflow's policy forbids to its owner, and gives the verdict on it."""

from flow_assembler.flows.canonical import canonicalize
from flow_assembler.flows.reading import read_flow, to_bytes
from flow_assembler.langflow.canvas import CanvasNode, nodes_of
from flow_assembler.langflow.checker import Checker
from flow_assembler.langflow.database import Database
from flow_assembler.model.codes import POLICY_CODES
from flow_assembler.model.diagnostics import Diagnostic, Report, diagnose, label
from flow_assembler.model.graph import Json
from flow_assembler.model.outcomes import Outcome
from flow_assembler.pipeline.groups import expand_groups
from flow_assembler.runtime.in_langflow.server_policy import BuildRefusedError, Rules, load_registry, permitted
from flow_assembler.settings import Settings

_MOST_EXPLAINED = 100


class Screen:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._on_the_loop, self._checker = settings, database.run, Checker()

    def apply(self, payload: bytes, rules: Rules) -> bytes | Outcome:
        """What a worker may be given, or else the verdict. Raises `FlowError` for what is no flow."""
        self._on_the_loop(load_registry())
        saved = read_flow(payload, self._settings)
        try:
            canvas = self._ask({"nodes": saved.nodes, "edges": saved.edges}, rules)
            payload = to_bytes({"name": saved.name, "data": canvas}, self._settings)
            # A group can put other code into a member, and Langflow may not expand it as a worker will.
            expanded = _expanded(payload, self._settings)
            if _code_in(self._ask(expanded, rules)) != _code_in(expanded):
                raise BuildRefusedError
        except BuildRefusedError as error:
            return self._refusal(payload, error, rules)
        return payload

    def _ask(self, canvas: Json, rules: Rules) -> Json:
        return self._on_the_loop(permitted(canvas, is_superuser=not rules.admin_only))

    def _refusal(self, payload: bytes, error: BuildRefusedError, rules: Rules) -> Outcome:
        """Names each component that is refused, and adds the faults that show without running any code."""
        found: list[Diagnostic] = []
        for node in nodes_of(_expanded(payload, self._settings)):
            if len(found) < _MOST_EXPLAINED:
                try:
                    # Langflow names no node in a way that a program could read, so it is asked about each alone.
                    self._ask({"nodes": [node.saved], "edges": []}, rules)
                except BuildRefusedError as own:
                    found.append(_explain(node, own, rules))
        found = found or [_explain(None, error, rules)]
        if not (checked := self._checker.check(payload)):
            return Outcome.from_diagnostics(found)
        others = [each for each in checked.diagnostics if each.code not in POLICY_CODES]
        refusal = Outcome.from_diagnostics([*found, *others], uses=checked.uses)
        return refusal.model_copy(update={"references": checked.references})


def _expanded(payload: bytes, settings: Settings) -> Json:
    flat = expand_groups(canonicalize(payload, settings).parsed(), Report())
    return {"nodes": [node.saved for node in flat.nodes.values()], "edges": []}


def _code_in(canvas: Json) -> dict[str, object]:
    return {node.id: node.fields.get("code", {}).get("value") for node in nodes_of(canvas)}


def _explain(node: CanvasNode | None, error: BuildRefusedError, rules: Rules) -> Diagnostic:
    subject = label(node.name, node.id) if node else "A part of this flow"
    if error.by_catalog:
        code, cause = "blocked-component", "is blocked by Langflow's catalog policy"
        hint = "Remove it, or ask a superuser to allow it."
    elif error.runs_its_input:
        variable = "BLOCK_CODE_INTERPRETER_COMPONENTS" if rules.interpreters_blocked else "CUSTOM_COMPONENT_ADMIN_ONLY"
        code, cause = "blocked-component", f"runs code that it is given, which LANGFLOW_{variable} forbids"
        hint = "Remove it, or ask the operator."
    else:
        why = (
            "custom components are off (LANGFLOW_ALLOW_CUSTOM_COMPONENTS)"
            if rules.custom_components_off
            else "only a superuser may run custom code (LANGFLOW_CUSTOM_COMPONENT_ADMIN_ONLY)"
        )
        code, cause = "custom-code-forbidden", f"holds code that Langflow does not ship, and {why}"
        hint = "If it is one of Langflow's components, update it in the editor. Otherwise use one of those."
        if not (rules.custom_components_off or rules.admin_only):
            code, cause, hint = "blocked-component", "cannot be checked against Langflow's policy", "Add it again."
    return diagnose(code, f"{subject} {cause}.", hint, vertex_id=node and node.id)
