"""Carries a provider and a model's name into the model picker, or else into a linked component of that provider."""

import hashlib
from collections.abc import Mapping

from flow_assembler.fixes.canvas import Place
from flow_assembler.fixes.moves import StuckError, Workshop
from flow_assembler.fixes.replacing.renames import Renames
from flow_assembler.fixes.replacing.values import carry, is_address
from flow_assembler.flows.reading import at
from flow_assembler.model.diagnostics import quote, shorten
from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Json
from flow_assembler.model.redaction import is_secret

_PROVIDER_FIELDS = ("agent_llm", "provider")
_NAME_FIELDS = ("model_name", "model", "model_id")
# Each old name of a provider, with its name and its icon in the picker.
_IN_PICKER = {
    "OpenAI": ("OpenAI", "OpenAI"),
    "Anthropic": ("Anthropic", "Anthropic"),
    "Google": ("Google Generative AI", "GoogleGenerativeAI"),
    "Google Generative AI": ("Google Generative AI", "GoogleGenerativeAI"),
    "Ollama": ("Ollama", "Ollama"),
    "IBM watsonx.ai": ("IBM WatsonX", "WatsonxAI"),
}
# The type and the class of each provider's own component.
_COMPONENTS = {
    "OpenAI": ("OpenAIModel", "OpenAIModelComponent"),
    "Anthropic": ("AnthropicModel", "AnthropicModelComponent"),
    "Azure OpenAI": ("AzureOpenAIModel", "AzureChatOpenAIComponent"),
    "Google Generative AI": ("GoogleGenerativeAIModel", "GoogleGenerativeAIComponent"),
    "Ollama": ("OllamaModel", "ChatOllamaComponent"),
    "IBM watsonx.ai": ("IBMwatsonxModel", "WatsonxAIComponent"),
    "Amazon Bedrock": ("AmazonBedrockModel", "AmazonBedrockComponent"),
    "Groq": ("GroqModel", "GroqModel"),
    "NVIDIA": ("NVIDIAModelComponent", "NVIDIAModelComponent"),
    "SambaNova": ("SambaNovaModel", "SambaNovaComponent"),
}
_NOT_THE_MODELS = ("input_value", "system_message", "stream", "verbose", "template")
_LEFT = 420  # A node's width on the canvas, and a gap.


def carry_model(
    place: Place, old: Mapping[str, Json], template: Json, shop: Workshop
) -> tuple[set[str], list[str], Place | None]:
    """The old fields that it has dealt with, what it did, and the component that now has to be linked to the picker."""
    picker, linked = template.get("model", {}), place.linked_inputs()
    chooser = next((name for name in _PROVIDER_FIELDS if name in old), None)
    if picker.get("type") != "model" or old.get("model", {}).get("type") == "model" or not chooser:
        return set(), [], None
    if chooser in linked:
        return {chooser}, [], None
    provider = str(old[chooser].get("value"))
    named_in = next((name for name in _NAME_FIELDS if name in old), "")
    name = old.get(named_in, {}).get("value")
    is_plain = isinstance(name, str) and named_in not in linked and not old[named_in].get("load_from_db")
    has_own_address = any(is_address(key, field) for key, field in old.items() if key not in template)
    if provider in _IN_PICKER and is_plain and not has_own_address:
        provider, icon = _IN_PICKER[provider]
        picker["value"] = [{"name": name, "provider": provider, "icon": icon, "metadata": {}}] if name else []
        said = f"the model {shorten(str(name))} is now chosen in {picker.get('display_name')}"
        return {chooser, named_in}, [said] * bool(name), None
    if picker.get("model_type") == "embedding":
        raise StuckError("Its provider or its address has no place in the installed component.")
    own = {key: field for key, field in old.items() if key not in _NOT_THE_MODELS}
    source, carried = _add_provider(place, provider, own, shop)
    if lost := next((key for key in carried if key in linked), None):
        raise StuckError(
            f"Its model has to become a component of its own, with the edge into {place.field_name(lost)}."
        )
    moved = {key for key in carried if key not in template or key in _NAME_FIELDS or is_secret(old[key])}
    said = f"its model{f' {shorten(str(name))}' if is_plain else ''}, with its key and its address, is now a linked"
    return {chooser, *moved}, [f"{said} {source.name} component"], source


def _add_provider(place: Place, provider: str, old: Mapping[str, Json], shop: Workshop) -> tuple[Place, set[str]]:
    component_type, class_name = _COMPONENTS.get(provider, ("", ""))
    installed = shop.catalog.successor_of(component_type, f"class {class_name}(")
    if not (installed and (component := shop.make_node(NodeWish(code=installed.source.text)))):
        raise StuckError(
            f"The model picker cannot hold its model, and no component for {quote(provider)} is installed."
        )
    carried = carry(old, component["template"], Renames({"ollama_base_url": "base_url", "model_name": "model"}))
    for name in carried & component["template"].keys():
        component["template"][name] |= {"advanced": False} if is_address(name, old[name]) else {}
    new_id = f"{component_type}-{hashlib.sha256(place.id.encode()).hexdigest()[:5]}"
    x, y = (at(place.node.saved, "position", axis) for axis in "xy")
    saved = {
        "id": new_id,
        "type": "genericNode",
        "position": _free_spot(place, x, y) if isinstance(x, int | float) and isinstance(y, int | float) else {},
        "data": {"id": new_id, "type": installed.name, "node": component, "selected_output": "model_output"},
    }
    return shop.canvas.add(saved, beside=place), carried


def _free_spot(place: Place, x: float, y: float) -> Json:
    """To its left, above whatever stands there."""
    spots = [(at(each, "position", "x"), at(each, "position", "y")) for each in place.level["nodes"]]
    near = [top for left, top in spots if isinstance(left, int | float) and abs(left - x + _LEFT) < _LEFT - 60]
    return {"x": x - _LEFT, "y": min((top - 700 for top in near if isinstance(top, int | float)), default=y)}
