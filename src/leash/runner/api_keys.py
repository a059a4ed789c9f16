"""Keeping a config's API keys out of what tasks print, raise and log."""

from leash.config import Config
from leash.envs.settings import EnvironmentSettings


def environment_of(config: Config) -> EnvironmentSettings:
    """The [environment] section, told which variables hold the keys that it must hide."""
    models = filter(None, (config.weak, config.strong, config.manager.own))
    variables = [model.key_variable for model in models if model.key_variable]
    return config.environment.hiding(["LEASH_TOKEN", *variables])
