"""Claude's tool calls as actions."""

from typing import Any

from leash._util import key_names
from leash.actions import Action, Click, Drag, Hold, Key, Move, Type, Wait
from leash.dialects.values import CLICKS, scroll
from leash.strong.conversation import UNREADABLE, Call, Exchange, holding, unreadable
from leash.strong.endpoint import Json


def read_call(block: Json, seen: Exchange) -> Call:
    try:
        given = block["input"]
        name = given["action"] if block["name"] == "computer" else block["name"]
        return Call(block["id"], tuple(_actions(name, given, seen)))
    except UNREADABLE as error:
        return Call(block["id"], problem=unreadable(error))


def _actions(name: str, given: Json, seen: Exchange) -> list[Action]:
    def at(field: str) -> dict[str, Any]:
        if given.get(field) is None:
            return {}
        return dict(zip("xy", seen.point(*given[field]), strict=True))

    def held() -> tuple[str, ...]:
        return key_names.split(given["text"]) if given.get("text") else ()

    match name:
        case _ if name in CLICKS:
            button, count = CLICKS[name].button, CLICKS[name].count
            return [Click(**at("coordinate"), button=button, count=count, modifiers=held())]
        case "left_click_drag":
            x, y = seen.point(*given["coordinate"])
            return holding(held(), [Drag(**at("start_coordinate"), to_x=x, to_y=y)])
        case "mouse_move":
            x, y = seen.point(*given["coordinate"])
            return [Move(x=x, y=y)]
        case "scroll":
            direction, amount = given["scroll_direction"], given["scroll_amount"]
            return [scroll(direction, amount, **at("coordinate"), modifiers=held())]
        case "type":
            return [Type(text=given["text"])]
        case "key":
            return [Key(keys=held(), repeat=given.get("repeat") or 1)]
        case "hold_key":
            return [Key(keys=held(), hold_s=given["duration"])]
        case "left_mouse_down" | "left_mouse_up":
            return [Hold(down=name == "left_mouse_down", button="left")]
        case "wait":
            return [Wait(seconds=given["duration"])]
        case "screenshot":
            return [Wait(seconds=0)]
    raise ValueError(f"{name!r} is not available")
