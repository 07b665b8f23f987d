"""A constructed component as the inspections see it."""

from typing import Any, NamedTuple, Self

from lfx.custom.custom_component.component import Component
from lfx.interface.initialize import loading

from flow_assembler.model.graph import Json
from flow_assembler.pipeline.nodes import field_label


class LiveComponent(NamedTuple):
    instance: Any
    vertex: Any
    source: str
    links: list[str]  # The parameters that edges feed.
    values: Json  # The parameters that a run will hand over just as they are in the panel.

    @classmethod
    def of(cls, instance: Any, vertex: Any) -> Self:
        params, saved = loading.get_params(vertex.params), vertex.assembled["params"]
        late = {*vertex.load_from_db_fields, "session_id", *(["input_value"] if vertex.is_input else [])}
        return cls(
            instance,
            vertex,
            source=params["code"],
            links=[name for name, param in saved.items() if param["kind"] == "link"],
            values={
                name: params[name]
                for name, param in saved.items()
                if param["kind"] == "value" and name in params and name not in late
            },
        )

    def overrides(self, *methods: str) -> bool:
        own = type(self.instance)
        return any(getattr(own, name, None) is not getattr(Component, name, None) for name in methods)

    def field_label(self, name: str) -> str:
        field = self.vertex.data["node"]["template"].get(name)
        return field_label(name, field if isinstance(field, dict) else {})
