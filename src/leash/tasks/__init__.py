"""One thing to get done."""

import unicodedata

from pydantic import BaseModel, ConfigDict, JsonValue


class Task(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    instruction: str = ""
    """Empty where the environment writes it, as MiniWoB++ does."""
    family: str = ""
    """The kind of task, for results by kind and on kinds never seen before."""
    repeatable: bool = False
    """The same actions always lead to the same screens, so a recording may stand in for it."""
    setup: dict[str, JsonValue] = {}
    """What the environment needs to start and check it: a seed, a URL, a command."""

    def same_as(self, other: "Task") -> bool:
        alike = one_spelling(self.instruction) == one_spelling(other.instruction)
        return alike and self == other.model_copy(update={"instruction": self.instruction})


def one_spelling(text: str) -> str:
    """Saving a file again may change how its spaces and accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).split())
