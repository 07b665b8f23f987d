"""Keeps our variables, and so the Redis password, from flows that bind a field to a global variable."""

from flow_assembler.settings import ENV_PREFIX


def shield_our_variables() -> None:
    """lfx falls back on the environment for every name but those that it reserves. This reserves ours."""
    from lfx.utils import env_var_security

    if ENV_PREFIX not in env_var_security._RESERVED_ENV_PREFIXES:
        env_var_security._RESERVED_ENV_PREFIXES += (ENV_PREFIX,)
