from tests.runtime.conftest import lfx_settings  # noqa: F401
