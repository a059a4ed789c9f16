"""The names of the models that a run used, as reports and commands show them."""

from collections.abc import Mapping
from typing import Any


def models(config: Mapping[str, Any]) -> dict[str, str]:
    """The names of the weak and the strong model in a run's stored config."""
    sections = {side: config.get(side) or {} for side in ("weak", "strong")}
    return {side: section["model"] for side, section in sections.items() if section.get("model")}


def models_line(models: Mapping[str, str]) -> str:
    """A line of text that names each model."""
    return " ".join(f"{side.capitalize()} model: {name}." for side, name in models.items())
