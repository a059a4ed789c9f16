"""Converts between a model's reply and a turn, in any dialect."""

import json
from collections.abc import Sequence

from leash._util.text import replace_surrogates
from leash.actions import Action
from leash.errors import UnreadableReply
from leash.observation import Size
from leash.prompt import Generation
from leash.protocols import Dialect
from leash.transcript import Actor, Step, Turn

CUT_OFF = "The token limit cut the reply off."


def read_turn(dialect: Dialect, generation: Generation, screen: Size, actor: Actor) -> Turn:
    """Parse a reply into a turn. An unreadable one gives a turn with a `problem`.

    It raises no error, because an unreadable reply is the agent's own failure.
    """
    reply = replace_surrogates(generation.text)
    if generation.cut_off:
        return Turn(actor, (), reply, dialect.name, CUT_OFF)
    try:
        return Turn(actor, tuple(dialect.parse(reply, screen)), reply, dialect.name)
    except UnreadableReply as error:
        return Turn(actor, (), reply, dialect.name, replace_surrogates(str(error)))


def reject_surrogates(actions: Sequence[Action]) -> None:
    """Refuse actions with half a surrogate pair, which can be neither typed nor logged."""
    written = json.dumps([vars(action) for action in actions], ensure_ascii=False)
    if replace_surrogates(written) != written:
        raise UnreadableReply("The reply holds half a surrogate pair. Write whole characters.")


def restate(dialect: Dialect, step: Step) -> str:
    """A step's reply as this dialect would have written it, whoever took the step."""
    turn, observation = step.turn, step.observation
    if turn.dialect == dialect.name:
        return turn.reply
    return dialect.render([observation.ground(a) for a in turn.actions], observation.screen)
