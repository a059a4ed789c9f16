"""The provider for a strong model that runs in this process."""

from leash.models.local import LocalBackend
from leash.models.settings import LocalSettings
from leash.protocols import Dialect, Meter, StrongAgent, TextModel
from leash.strong.text_agent import TextAgent


class LocalProvider:
    """A strong provider made of a local backend and a dialect."""

    def __init__(self, settings: LocalSettings, dialect: Dialect) -> None:
        self._backend = LocalBackend(settings, states=False)
        self._dialect = dialect

    def agent(self, meter: Meter) -> StrongAgent:
        return TextAgent(self.text_model(), self._dialect, meter)

    def text_model(self) -> TextModel:
        return self._backend.session()

    async def aclose(self) -> None:
        await self._backend.aclose()
