import os

import pytest


@pytest.fixture(autouse=True, scope="package")
def lfx_settings(tmp_path_factory):
    """lfx's settings as the oracle needs them: a scratch folder, and no restriction on files.

    lfx reads its variables once, so they are gone again before any test starts a process.
    """
    from lfx.services.deps import get_settings_service

    folder = str(tmp_path_factory.mktemp("langflow"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("LANGFLOW_", "FLOW_ASSEMBLER_"))]:
            patch.delenv(name)
        with pytest.MonkeyPatch.context() as briefly:
            briefly.setenv("LANGFLOW_CONFIG_DIR", folder)
            settings = get_settings_service().settings
        patch.setattr(settings, "config_dir", folder)
        patch.setattr(settings, "restrict_local_file_access", False)
        yield settings
