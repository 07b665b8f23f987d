"""Spares lfx's constructor from reading a file.

Each component keeps the text of its class's module. For a class that was built from a flow, that is always the module
of lfx's loader.
"""

import inspect
from functools import cache
from typing import Any

from lfx.custom import validate
from lfx.custom.custom_component.component import Component

from flow_assembler.runtime.loading.copying import is_quick

_read_class_code = Component.set_class_code


@cache
def _loaders_text() -> str:
    return inspect.getsource(validate)


def _set_class_code(component: Any) -> None:
    if is_quick() and not component._code and type(component).__module__ == validate.__name__:
        component._code = _loaders_text()
    else:
        _read_class_code(component)


Component.set_class_code = _set_class_code
