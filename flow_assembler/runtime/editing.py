"""Makes an installed component's node as the editor would, with the fields and outputs that its values ask for."""

import asyncio
import copy
from contextlib import suppress
from typing import Any

from fastapi.encoders import jsonable_encoder
from lfx.custom.custom_component.component import Component
from lfx.custom.utils import build_custom_component_template, update_component_build_config
from lfx.schema.dotdict import dotdict

from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Json
from flow_assembler.model.stand_ins import FLOW_ID
from flow_assembler.runtime.dry_run.contacts import Unreachable


def make_node(wish: NodeWish) -> Json:
    node, component = build_custom_component_template(Component(_code=wish.code), user_id=FLOW_ID)
    made: Json = jsonable_encoder(asyncio.run(_filled_in(node, component, wish)))
    return made


async def _filled_in(node: Json, component: Any, wish: NodeWish) -> Json:
    waiting = dict(wish.fields)
    # In the panel's order, as an author would. One value may bring the field of the next.
    while name := next((each for each in [*node["field_order"], *node["template"]] if each in waiting), None):
        field, given = node["template"].get(name, {}), waiting.pop(name)
        is_news = any(field.get(key) != value for key, value in given.items())
        field |= given
        if is_news and field.get("real_time_refresh"):
            node = await _refreshed(node, component, name, given.get("file_path") or given.get("value"))
    return await _refreshed(node, component, "tool_mode", value=True) if wish.is_tool else node


async def _refreshed(node: Json, component: Any, name: str, value: Any) -> Json:
    """As it was, if the component needs the network or Langflow's database for it."""
    with suppress(Exception, Unreachable):
        new = copy.deepcopy(node)
        fields = {key: field for key, field in new["template"].items() if isinstance(field, dict) and key != "code"}
        component.set_attributes({key: field.get("value") for key, field in fields.items()})
        template = dotdict(new["template"])
        if name != "tool_mode":
            await update_component_build_config(component, template, value, name)
        new["template"] = dict(template)
        await component.run_and_validate_update_outputs(new, name, value)
        return new
    return node
