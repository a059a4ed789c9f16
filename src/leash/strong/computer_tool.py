"""A provider that has a computer tool of its own."""

from abc import abstractmethod
from collections.abc import Sequence

from leash.protocols import Meter, StrongAgent
from leash.strong.approval import Approver
from leash.strong.computer_agent import ComputerAgent
from leash.strong.conversation import Exchange, ModelTurn
from leash.strong.dialect import strong_dialect
from leash.strong.endpoint import ApiClient
from leash.strong.remote import RemoteProvider
from leash.strong.text_agent import TextAgent


class ComputerToolProvider(RemoteProvider):
    def __init__(self, endpoint: ApiClient, approve: Approver | None = None) -> None:
        super().__init__(endpoint)
        self._approve = approve

    def agent(self, meter: Meter) -> StrongAgent:
        """With a `dialect` in the settings, the model speaks that and gets no tool."""
        if self.settings.dialect:
            return TextAgent(self.text_model(), self.dialect, meter)
        blind = TextAgent(self.text_model(), strong_dialect(self.settings, "dom"), meter)
        return ComputerAgent(self, self.settings, meter, blind, self._approve)

    @abstractmethod
    async def act(self, history: Sequence[Exchange], session: str) -> ModelTurn: ...

    def pictures_in(self, exchange: Exchange) -> int:
        return 1
