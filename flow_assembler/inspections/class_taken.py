"""A source with several component classes, of which lfx runs another than its author means."""

from flow_assembler.inspections.code.classes import ComponentClass
from flow_assembler.inspections.inspected import BoundVertex, InspectedVertex
from flow_assembler.model.diagnostics import quote


def inspect(vertex: BoundVertex) -> None:
    classes = vertex.facts.classes
    if len(classes) > 1 and (taken := class_taken(vertex)) and (meant := _meant(vertex, taken, classes)):
        vertex.report(
            "other-class-taken",
            f"runs the class {quote(taken.name)}, the first in its code, and not {quote(meant.name)}",
            f"Keep one component class in the code, or put {quote(meant.name)} first. "
            "Shared code can go into a mixin that does not derive from `Component`.",
            field="code",
            line=taken.line,
        )


def class_taken(vertex: InspectedVertex) -> ComponentClass | None:
    classes = vertex.facts.classes
    wanted = _class_name(vertex) if vertex.release.chooses_class_by_type else None
    return next((each for each in classes if each.name == wanted), classes[0] if classes else None)


def _class_name(vertex: InspectedVertex) -> str:
    """The class that the node asks for."""
    name = vertex.type
    if name == "CustomComponent":
        metadata = vertex.node.component.get("metadata")
        recorded = metadata.get("component_class_name") if isinstance(metadata, dict) else None
        names = (recorded, vertex.node.saved["data"].get("_flow_builder_registry_type"), name)
        name = next(each for each in names if each and isinstance(each, str))
    return name.rpartition(":")[2].partition("@")[0] if name.startswith("ext:") else name


def _meant(vertex: BoundVertex, taken: ComponentClass, classes: tuple[ComponentClass, ...]) -> ComponentClass | None:
    """The first sign that tells the classes apart decides."""
    types = {_class_name(vertex), vertex.node.saved_type}
    for fitting in (
        [each for each in classes if each.name in types or each.type_name in types],
        [each for each in classes if taken.name in each.parents and not each.is_mentioned],
        [each for each in classes if each.display_name == vertex.node.display_name],
    ):
        if fitting:
            return None if taken in fitting else fitting[0]
    return None
