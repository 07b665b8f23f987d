"""Whether this machine can confine a child. Asked before a fork server starts, since it would take seconds to say."""

import platform
import sys
from pathlib import Path

from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import Settings, env_name


def require_support(settings: Settings) -> None:
    if missing := _missing_feature():
        raise SettingsError(f"{env_name('sandbox')} is on, but component code cannot be confined: {missing}")
    for path in settings.sandbox_readable:
        if not (Path(path).is_absolute() and Path(path).exists()):
            raise SettingsError(f"{env_name('sandbox_readable')} names {path!r}, which is missing or not absolute.")


def _missing_feature() -> str | None:
    if sys.platform != "linux":
        return f"the sandbox needs Linux's Landlock and seccomp, and this is {platform.system()}."
    import landlockpy
    import seccompy

    if platform.machine() not in ("x86_64", "aarch64"):
        return f"the seccomp filter is written for x86_64 and aarch64, and this is {platform.machine()}."
    feature = "Landlock"
    try:
        if not landlockpy.supported():
            return (
                "the kernel has no Landlock, or a container's seccomp profile hides it. "
                "It needs Linux 5.13 or later, with `landlock` among the security modules (the boot option `lsm=`)."
            )
        feature = "seccomp"
        if not seccompy.action_supported(seccompy.Action.ERRNO):
            return "the kernel has no seccomp filters (CONFIG_SECCOMP_FILTER)."
    except OSError as error:
        return f"{feature} is refused to this process ({error.strerror}). Allow it in the container's seccomp profile."
    return None
