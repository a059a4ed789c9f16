"""The episode API: the client shows its screen and carries out the actions."""

import asyncio
import math
import uuid
from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, Response

from leash import keys
from leash.actions import Action, Click, Finish, Hold, Key, Scroll
from leash.dialects.variants import check_page
from leash.errors import BadAction, LeashError
from leash.observation import Observation
from leash.runs.record import total_usd
from leash.serve.desk import Desk
from leash.serve.guard import StrictRoute
from leash.serve.images import read_image
from leash.serve.refusal import Refusal
from leash.serve.schema import Decision, Id, Report, Screen, Start, Status, Step, Turn
from leash.serve.session import Answer, Outcome, Session
from leash.tasks import Task

TEXT_SCREEN = (1280, 720)
"""Stands in for the size of a page that came with neither a size nor a screenshot."""


def router(desk: Desk) -> APIRouter:
    routes = APIRouter(prefix="/v1/episodes", route_class=StrictRoute)

    @routes.post("", status_code=201, responses={200: {"model": Status}})
    async def start(body: Start, response: Response) -> Status:
        """Start an episode. An id that is open or finished gets 200 and its status instead."""
        task = Task(
            id=body.id or uuid.uuid4().hex, instruction=body.instruction, family=body.family
        )
        session, past = await desk.find(task.id), desk.record(task.id)
        known = session or past
        if known and known.task.instruction != task.instruction:
            raise Refusal(409, "id_taken", "That id belongs to another instruction. Use a new id.")
        if session and session.steps and body.restart:
            session.close(Outcome(error="The client started the episode again."))
            session, past = await desk.find(task.id), desk.record(task.id)
        if session or (past and past.ended):
            response.status_code = 200
            return await status(task.id)
        desk.open(desk.doors.episodes, task, past)
        return Status(id=task.id, status="open", step=0)

    @routes.post("/{id}/steps")
    async def step(id: Id, body: Step) -> Turn:
        """Show the screen and get the next actions."""
        seen = await _observation(desk, body)
        session = await _open(desk, id)
        if body.step < session.steps:
            answer = await session.answer(body.step)
        elif body.step > session.steps or session.busy:
            expected = session.steps - session.busy
            raise Refusal(409, "out_of_order", f"Send step {expected} before step {body.step}.")
        elif desk.doors.episodes.needs_screenshots and not seen.screenshot:
            raise Refusal(400, "bad_request", "The weak model reads pictures. Send a `screenshot`.")
        else:
            if not body.step:
                _check_first_page(desk, seen)
            refused = body.error if body.step else None
            seen = replace(seen, error=refused, executed=body.executed)
            answer = await session.ask(replace(seen, instruction=session.task.instruction))
        return _turn(answer)

    @routes.post("/{id}/outcome")
    async def outcome(id: Id, body: Report) -> Status:
        """Say how the episode went, which closes it. A later score replaces an earlier one."""
        last = await _observation(desk, body.last) if body.last else None
        if last and (session := await desk.find(id)):
            last = replace(last, instruction=session.task.instruction)
        reported = Outcome(body.score, body.origin, body.error, last)
        return Status.of(id, await desk.report(id, reported))

    @routes.get("/{id}")
    async def status(id: Id) -> Status:
        """Where an episode stands. Closed ones are read from the log, also after a restart."""
        session = await desk.find(id)
        if session and not session.steps:
            return Status(id=id, status="open", step=0)
        next_step = session.steps - session.busy if session else None
        return Status.of(id, desk.known(id), next_step=next_step)

    return routes


async def _open(desk: Desk, task_id: str) -> Session:
    if session := await desk.find(task_id):
        return session
    if error := desk.known(task_id).error:
        raise Refusal(410, "broken", f"Start the episode again. It ended in an error: {error}")
    raise Refusal(409, "finished", "The episode has finished. Start another, under a new id.")


def _check_first_page(desk: Desk, seen: Observation) -> None:
    """The loop checks this too, but would break the episode over a fault of the request."""
    try:
        if desk.arm.policy:
            check_page(desk.arm.policy, seen.url)
    except LeashError as error:
        raise Refusal(400, "bad_request", str(error)) from error


async def _observation(desk: Desk, body: Screen) -> Observation:
    screenshot, limit = None, desk.settings.max_image_megapixels
    if body.screenshot is not None:
        screenshot = await asyncio.to_thread(read_image, body.screenshot, limit)
    return Observation(
        instruction="",
        screen=body.screen or (screenshot.size if screenshot else TEXT_SCREEN),
        screenshot=screenshot,
        elements=tuple(body.elements),
        url=body.url,
    )


def _turn(answer: Answer) -> Turn:
    turn = answer.turn
    finishes = any(isinstance(action, Finish) for action in answer.actions)
    return Turn(
        step=answer.step,
        actions=[_spelt(action) for action in answer.actions],
        # A client that has no person, or has never heard of one, then ends the episode.
        done=answer.over or finishes or answer.needs_person is not None,
        needs_person=answer.needs_person,
        actor=turn.actor if turn else None,
        reply=turn.reply if turn else "",
        problem=turn.problem if turn else None,
        gates=[
            Decision(
                gate=gated.gate,
                score=gated.score,
                threshold=gated.threshold if math.isfinite(gated.threshold) else None,
                fired=gated.fired,
            )
            for gated in answer.gates
        ],
        cost_usd=total_usd(answer.bills),
    )


def _spelt(action: Action) -> Action:
    """With one name for each key, so that no client needs the models' many spellings."""
    with suppress(BadAction):  # The client refuses an unknown key, as any environment would.
        if isinstance(action, Key | Hold):
            return action.model_copy(update={"keys": keys.chord(action.keys)})
        if isinstance(action, Click | Scroll):
            return action.model_copy(update={"modifiers": keys.chord(action.modifiers)})
    return action
