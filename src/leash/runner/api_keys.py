"""Keeping a config's API keys out of what tasks print, raise and log."""

from contextlib import AbstractContextManager

from leash.config import Config
from leash.envs.secrets import Secrets
from leash.envs.settings import EnvironmentSettings


def environment_of(config: Config) -> EnvironmentSettings:
    """The [environment] section, told which variables hold the keys that it must hide."""
    return config.environment.hiding(_key_variables(config))


def scrubbing_keys(config: Config) -> AbstractContextManager[None]:
    """Hide the keys in errors. Loading tasks needs this, since it imports the user's checks."""
    return Secrets(keys=_key_variables(config)).scrubbing_errors(limit=None)


def _key_variables(config: Config) -> list[str]:
    models = filter(None, (config.weak, config.strong, config.manager.own))
    return ["LEASH_TOKEN", *(model.key_variable for model in models if model.key_variable)]
