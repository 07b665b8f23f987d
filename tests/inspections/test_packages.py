from importlib.util import find_spec

import pytest
from lfx.base.models import model_metadata
from lfx.base.models.unified_models import class_registry

from flow_assembler.catalog.packages import provider_module
from tests.inspections.proof import judged
from tests.support.builder import codes, edge, node
from tests.support.installed import shipped_node
from tests.support.samples import coded
from tests.support.shortcuts import structure


def model_of(provider, **values):
    chosen = [{"name": "some-model", "provider": provider, "metadata": {}}]
    saved = shipped_node("Model-1", "LanguageModelComponent", model=chosen, input_value="hi", **values)
    saved["data"]["node"]["template"]["api_key"] |= {"value": "not-a-key", "load_from_db": False}
    return saved


def test_a_model_whose_providers_package_is_missing():
    assert find_spec("langchain_anthropic") is None, "This test needs a provider that is not installed."
    (_, found), ran = judged([model_of("Anthropic")], warns=["no-answer", "run-needs-package"], fails=True)
    assert (found.field, "'langchain-anthropic'" in found.hint, "langchain-anthropic" in ran.error) == (
        "model",
        True,
        True,
    )
    assert codes(structure([model_of("OpenAI")])) == ["no-answer"]


def test_a_model_that_a_link_replaces_needs_no_package():
    edges = [edge("Up-1", "Model-1", "model")]
    assert "run-needs-package" not in codes(structure([node("Up-1"), model_of("Anthropic")], edges))


@pytest.mark.parametrize("provider", model_metadata.MODEL_PROVIDER_METADATA)
def test_each_providers_module_is_the_one_that_lfx_imports(provider):
    model_class = model_metadata.get_provider_param_mapping(provider)["model_class"]
    module, _, package = class_registry._MODEL_CLASS_IMPORTS[model_class]
    assert provider_module(provider, embeds=False) == (package or module).replace("-", "_").partition(".")[0]


def test_an_outputs_method_that_imports_a_missing_package():
    nodes = [node("Mine-1", code=coded("from absent_sdk import ask\nreturn Message(text=ask())"))]
    (found,), _ = judged(nodes, warns=["run-needs-package"], fails=True)
    assert "'absent-sdk'" in found.hint


@pytest.mark.parametrize(
    "guard", ["if self.text:\n    import absent_sdk", "try:\n    import absent_sdk\nexcept ImportError:\n    pass"]
)
def test_an_optional_import_gets_no_warning(guard):
    judged([node("Mine-1", code=coded(f"import orjson\n{guard}\nreturn Message(text='x')"))])
