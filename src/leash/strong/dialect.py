"""Adapts a dialect for a strong model, whose prompt keeps every earlier action."""

from dataclasses import replace

from leash import dialects
from leash.dialects.dom import Dom, StrongDom
from leash.dialects.vision import VisionDialect
from leash.protocols import Dialect
from leash.strong.settings import StrongSettings


def strong_dialect(settings: StrongSettings) -> Dialect:
    """The strong model's version of the dialect that the settings name or imply."""
    dialect = dialects.choose(settings.dialect, settings.model, settings.prompt_file)
    if isinstance(dialect, VisionDialect):
        return replace(dialect, lists_every_action=True)
    return text_dialect(settings) if isinstance(dialect, Dom) else dialect


def text_dialect(settings: StrongSettings) -> Dialect:
    """The strong model's dialect for observations that have no screenshot."""
    return StrongDom(settings.kept_chars, settings.constrained)
