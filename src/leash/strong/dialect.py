"""A dialect as a strong model is spoken to in it."""

from dataclasses import replace

from leash import dialects
from leash.dialects.dom import Dom, StrongDom
from leash.dialects.vision import VisionDialect
from leash.protocols import Dialect
from leash.strong.settings import StrongSettings


def strong_dialect(settings: StrongSettings, name: str | None = None) -> Dialect:
    """The named dialect, or else that of the settings, with every earlier action in its prompt."""
    dialect = dialects.choose(name or settings.dialect, settings.model, settings.prompt_file)
    if isinstance(dialect, VisionDialect):
        return replace(dialect, lists_every_action=True)
    return (
        StrongDom(settings.kept_chars, settings.constrained)
        if isinstance(dialect, Dom)
        else dialect
    )
