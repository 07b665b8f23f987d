"""A top-level statement that lfx passes over. It runs only imports, classes, functions and assignments."""

from flow_assembler.inspections.inspected import BoundVertex

_MOST_STATEMENTS = 10


def inspect(vertex: BoundVertex) -> None:
    skipped = vertex.facts.skipped
    # Langflow's own components are written, and tried, with these statements skipped.
    for statement in skipped[:_MOST_STATEMENTS] if skipped and not vertex.is_stock else ():
        vertex.report(
            "statement-skipped",
            f"has a top-level {statement.kind} at line {statement.line} of its code, which Langflow never runs",
            "Only imports, classes, functions and plain assignments run at the top level. "
            "Make it one of those, or move it into a method.",
            field="code",
            line=statement.line,
        )
