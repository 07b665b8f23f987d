"""Whether this machine can confine a child, and so what the `sandbox` setting comes to here."""

import platform
import sys
from pathlib import Path
from typing import Literal

from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import Settings, env_name

Protection = Literal["sandbox", "trusted-source-only", "none"]


def protection_for(settings: Settings) -> Protection:
    if settings.sandbox == "off":
        return "none"
    return "trusted-source-only" if settings.sandbox == "auto" and _missing_feature() else "sandbox"


def lack_of_sandbox(settings: Settings) -> str | None:
    """What to tell whoever starts a program that would confine component code, and cannot."""
    if protection_for(settings) != "trusted-source-only":
        return None
    return (
        f"There is no sandbox here, so only installed components are constructed: {_missing_feature()} "
        f"If you trust the flows, set {env_name('sandbox')}=off."
    )


def require_sandbox(settings: Settings) -> None:
    """Asked before a fork server starts, since that would take seconds to say."""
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
