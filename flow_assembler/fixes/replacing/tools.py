"""Carries the settings of a tool's actions: which are on, their names and descriptions, and who has to approve."""

from typing import Any

from flow_assembler.fixes.moves import StuckError
from flow_assembler.model.diagnostics import listing
from flow_assembler.model.graph import Json

FIELD = "tools_metadata"
_SETTINGS = ("status", "approval_actions", "description", "commands")


def carry_actions(old: Json | None, template: Json) -> list[str]:
    saved, made = _by_tag(old), _by_tag(template.get(FIELD))
    if not made:  # Its actions come from a server.
        template |= {FIELD: old} if old else {}
        return []
    new = []
    for tag, action in made.items():
        # Langflow 1.1 put the component's name in front.
        if before := next((each for each in saved if each == tag or each.endswith(f"-{tag}")), None):
            row = saved.pop(before)
            is_langflows_own = before != tag and f"{tag}() - " in str(row.get("description"))
            action |= {
                key: row[key] for key in _SETTINGS if key in row and not (key == "description" and is_langflows_own)
            }
            action |= {"name": row["name"]} if row.get("name") not in (None, before) else {}
        elif old:
            new.append(action)
    is_switched_off = len(new) < len(made)
    if not is_switched_off and any(row.get("status") is False or row.get("approval_actions") for row in saved.values()):
        raise StuckError("Its actions have changed, and some were switched off or needed approval.")
    for action in new if is_switched_off else ():
        action["status"] = False
    texts = [f"no longer has the actions {listing(saved)}"] if saved else []
    names = listing([action["name"] for action in new])
    return texts + [f"has the new actions {names}{', switched off' if is_switched_off else ''}"] * bool(new)


def _by_tag(field: Any) -> dict[str, Json]:
    rows = field.get("value") if isinstance(field, dict) else None
    tagged = (row for row in rows if isinstance(row, dict)) if isinstance(rows, list) else ()
    return {str(row["tags"][0]): row for row in tagged if isinstance(row.get("tags"), list) and row["tags"]}
