"""Parses the computer calls of the Responses API into actions."""

from typing import Any

from leash.actions import WHEEL_CLICK_PX, Action, Click, Drag, Hold, Key, Move, Scroll, Type, Wait
from leash.dialects.values import whole_clicks
from leash.strong.api_client import Json
from leash.strong.approval import SafetyCheck
from leash.strong.conversation import UNREADABLE, Call, Exchange, unreadable, with_keys_held


def read_call(item: Json, exchange: Exchange) -> Call:
    checks = tuple(
        SafetyCheck(check["id"], check.get("code"), check.get("message"))
        for check in item.get("pending_safety_checks") or ()
    )
    actions: list[Action] = []
    problem = None
    try:
        for arguments in item.get("actions") or [item["action"]]:
            actions += _actions(arguments, exchange)
    except UNREADABLE as error:
        problem = unreadable(error)
    return Call(item["call_id"], tuple(actions), problem, checks)


def _actions(arguments: Json, exchange: Exchange) -> list[Action]:
    def at(point: Json) -> dict[str, Any]:
        return exchange.position(point["x"], point["y"])

    keys = arguments.get("keys") or ()
    match arguments["type"]:
        case "click":
            button = arguments.get("button", "left").replace("wheel", "middle")
            return [Click(**at(arguments), button=button, modifiers=keys)]
        case "double_click":
            return [Click(**at(arguments), count=2, modifiers=keys)]
        case "move":
            return with_keys_held(keys, [Move(**at(arguments))])
        case "drag":
            start, *between, end = map(at, arguments["path"])
            if not between:
                return with_keys_held(keys, [Drag(**start, to_x=end["x"], to_y=end["y"])])
            moves = [Move(**point) for point in (*between, end)]
            press, release = (Hold(down=down, button="left") for down in (True, False))
            return with_keys_held(keys, [Move(**start), press, *moves, release])
        case "scroll":
            down = whole_clicks((arguments.get("scroll_y") or 0) / WHEEL_CLICK_PX)
            right = whole_clicks((arguments.get("scroll_x") or 0) / WHEEL_CLICK_PX)
            return [Scroll(**at(arguments), down=down, right=right, modifiers=keys)]
        case "keypress":
            return [Key(keys=keys)]
        case "type":
            return [Type(text=arguments["text"])]
        case "wait":
            return [Wait()]
        case "screenshot":
            return [Wait(seconds=0)]
    raise ValueError(f"{arguments['type']!r} is not available")
