"""The dialect for small text-only models, which shows a page as one line of named elements.

The prompt is plain text that only grows at its end, so each step prefills one new line. Its worked
examples are the same for every task, so their KV cache is computed once.

There are two sets of examples. A benchmark page ends the episode by itself. A site, which is a page
with a URL, does not, so its examples show when to stop and its text may be given as the answer.
"""

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

from pydantic import ValidationError

from leash._util.text import quote
from leash.actions import Action, CallUser, Click, Finish, Key, Scroll, Select, Type, Wait
from leash.dialects import released, sample
from leash.dialects.base import reject_surrogates, restate
from leash.errors import UnreadableReply
from leash.observation import Observation, Size
from leash.prompt import Message, Prompt
from leash.transcript import RECONSIDER, Step, Transcript

EXAMPLES = files(__package__).joinpath("dom_examples.txt").read_text(encoding="utf-8")
SITE_EXAMPLES = files(__package__).joinpath("dom_site_examples.txt").read_text(encoding="utf-8")

HISTORY_CHARS = 8_000
"""Older steps are dropped in blocks of half this size, so the cache holds between drops."""
STRIDE = 64
"""Only the last two strides of steps are considered, so the time per step stays bounded."""
MAX_PHRASES = 200
MAX_ANSWER_CHARS = 200
MAX_REPLY_CHARS = 100_000
SCROLL_CLICKS = 5

STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_ACTION = re.compile(rf" *([A-Za-z]+)((?: +{STRING.pattern})*+) *(?:;|\Z)")


class Dom:
    """The text-only dialect: a log of pages and actions, which the model continues."""

    name = "dom"
    needs_screenshot = False
    constrained = True
    """Whether the prompt lists the only valid replies."""

    @cached_property
    def fingerprint(self) -> str:
        """A hash of sample prompts, on a benchmark's page and on a site."""
        urls = "", "https://example.com/"
        samples = (one for url in urls for one in sample.transcripts(self.name, "Unread.", url))
        digest = sample.digest(map(self.prompt, samples), HISTORY_CHARS, STRIDE)
        return released.DOM.get(digest, digest)

    def prompt(self, transcript: Transcript) -> Prompt:
        examples = SITE_EXAMPLES if _on_site(transcript) else EXAMPLES
        log = "".join(self._log(transcript))
        messages = Message("system", (examples,)), Message("user", (log,))
        valid = _valid_commands(transcript) if self.constrained else ()
        choices = tuple(dict.fromkeys(f" {command}\n" for command in valid))
        return Prompt(messages, plain=True, choices=choices, stop=("\n",), max_tokens=256)

    def parse(self, reply: str, screen: Size) -> list[Action]:
        answer = reply if _ACTION.match(reply.strip()) else reply.split("</think>", 1)[-1]
        line = answer.strip().strip("`").strip().removeprefix("Action:")
        actions, position = [], 0
        while len(line) <= MAX_REPLY_CHARS and (found := _ACTION.match(line, position)):
            if not (action := _read(found[1].lower(), STRING.findall(found[2]))):
                break
            actions.append(action)
            if (position := found.end()) == len(line):
                reject_surrogates(actions)
                return actions
        raise UnreadableReply(f'Expected an action such as click "Send", and got {reply!r:.80}.')

    def render(self, actions: Sequence[Action], screen: Size) -> str:
        return f" {'; '.join(map(_format_action, actions)) or 'wait'}\n"

    def _history(self, steps: Sequence[Step]) -> tuple[int, Collection[int]]:
        """The first step in the log, and the steps whose page is in it."""
        first = max(0, len(steps) // STRIDE - 1) * STRIDE
        first += _first_kept(_page_sizes(steps[first:]), HISTORY_CHARS)
        return first, range(first, len(steps))

    def _log(self, transcript: Transcript) -> Iterator[str]:
        steps, goal = transcript.steps, None
        first, with_page = self._history(steps)
        for index in range(first, len(steps) + 1):
            step = steps[index] if index < len(steps) else transcript
            if index in with_page or step is transcript:
                yield _page(step.observation)
            if index == first:
                yield _one_line(f"Task: {transcript.instruction}")
            if step.subgoal and step.subgoal != goal:
                yield _one_line(f"Goal: {step.subgoal}")
            goal = step.subgoal
            if step.observation.error:
                yield _one_line(f"Note: {step.observation.error}")
            if isinstance(step, Step):
                yield f"Action: {_one_line(restate(self, step).strip())}"
        if transcript.dropped:
            yield f"Note: {RECONSIDER}\n"
        yield "Action:"


@dataclass(frozen=True)
class StrongDom(Dom):
    """The dom dialect for a strong model, whose log drops old pages but never an action."""

    history_chars: int
    """The most characters that the earlier pages may take up."""
    constrained: bool = False

    def kept(self, transcript: Transcript) -> int:
        """The number of characters that earlier pages take up in this transcript's prompt."""
        sizes = _page_sizes(transcript.steps)
        return sum(sizes[index] for index in self._history(transcript.steps)[1])

    def _history(self, steps: Sequence[Step]) -> tuple[int, Collection[int]]:
        sizes = _page_sizes(steps)
        # The first page comes before the task, so the cached prefix is lost whole if it goes.
        first_page = sizes[:1] if sum(sizes[:1]) <= self.history_chars // 4 else []
        dropped = _first_kept(sizes[len(first_page) :], self.history_chars - sum(first_page))
        return 0, {*range(len(first_page)), *range(len(first_page) + dropped, len(steps))}


def _read(verb: str, strings: list[str]) -> Action | None:
    with suppress(json.JSONDecodeError, ValidationError):
        match [verb, *(json.loads(string, strict=False) for string in strings)]:
            case ["click", element]:
                return Click(element=element)
            case ["type", element, text]:
                return Type(element=element, text=text)
            case ["type", text]:
                return Type(text=text)
            case ["select", element, option]:
                return Select(element=element, option=option)
            case ["press", *keys]:
                return Key(keys=tuple(keys))
            case ["scroll", "down" | "up" as way]:
                return Scroll(down=SCROLL_CLICKS if way == "down" else -SCROLL_CLICKS)
            case ["wait"]:
                return Wait()
            case ["ask", question]:
                return CallUser(question=question)
            case ["done" | "fail", *answer] if len(answer) <= 1:
                return Finish(success=verb == "done", answer="".join(answer))
    return None


def _format_action(action: Action) -> str:
    match action:
        case Click():
            return _command("click", action.element or "")
        case Type():
            return _command("type", action.element, action.text)
        case Select():
            return _command("select", action.element, action.option)
        case Key():
            return _command("press", *action.keys)
        case Scroll():
            return _command("scroll", "up" if action.down < 0 else "down")
        case CallUser():
            return _command("ask", action.question)
        case Finish():
            return _command("done" if action.success else "fail", action.answer or None)
    return _command("wait")


def _command(verb: str, *words: str | None) -> str:
    return " ".join([verb, *(quote(word) for word in words if word is not None)])


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()) + "\n"


def _on_site(transcript: Transcript) -> bool:
    """Whether the first page has a URL. Later pages are ignored, so an episode keeps one prompt."""
    return bool((transcript.steps[0] if transcript.steps else transcript).observation.url)


def _page(observation: Observation) -> str:
    return f"Page: {observation.listing}\n"


def _page_sizes(steps: Sequence[Step]) -> list[int]:
    return [len(_page(step.observation)) for step in steps]


def _first_kept(page_sizes: Sequence[int], limit: int) -> int:
    """The index of the oldest page kept. Past the limit, pages are dropped to half of it."""
    first = size = 0
    for added in page_sizes:
        size += added
        if size > limit:
            while size > limit // 2:
                size -= page_sizes[first]
                first += 1
    return first


def _valid_commands(transcript: Transcript) -> Iterator[str]:
    """The replies that a constrained model may choose from on the current page."""
    phrases = _phrases(transcript.instruction)
    for element in transcript.observation.elements:
        name = element.name
        if element.role == "text" or element.state == "disabled":
            continue
        if element.options:
            yield from (_command("select", name, option) for option in element.options)
        else:
            yield _command("click", name)
        if element.role in ("textbox", "combobox"):
            yield from (_command("type", name, text) for text in phrases if text != element.value)
    yield from (_command("scroll", "down"), _command("scroll", "up"))
    if transcript.steps:
        yield _command("press", "Enter")
    yield from (_command("done", answer) for answer in _final_answers(transcript))


def _final_answers(transcript: Transcript) -> Sequence[str | None]:
    """What the model may finish with now. None stands for finishing with no answer."""
    plain = [None] if transcript.steps else []
    if not _on_site(transcript):
        return plain
    # Given the chance, a small model stops before it has sent its text, or before it has begun.
    if transcript.steps:
        last_actions = transcript.steps[-1].turn.actions
        too_early = bool(last_actions) and isinstance(last_actions[-1], Type)
    else:
        too_early = not re.search("[?\N{FULLWIDTH QUESTION MARK}]", transcript.instruction)
    return [] if too_early else [*plain, *_answers(transcript.observation)]


def _phrases(instruction: str) -> list[str]:
    """The texts that may be typed: the instruction's quotations, or else its short phrases."""
    if quoted := re.findall(r'["“]([^"“”]+)["”]', instruction):
        return quoted[:MAX_PHRASES]
    words = instruction.split()[:MAX_PHRASES]
    ngrams = (words[i : i + n] for n in (1, 2, 3) for i in range(len(words) - n + 1))
    phrases = (" ".join(ngram).strip(".,;:!?") for ngram in ngrams)
    return [phrase for phrase in phrases if phrase][:MAX_PHRASES]


def _answers(observation: Observation) -> Iterator[str]:
    """The page's sentences, each a possible answer. Quoting a whole page could pass any check."""
    for element in observation.elements:
        text = element.name if element.role == "text" else element.value
        for sentence in re.split(r"(?<=[.!?]) (?=[A-Z])|(?<=\N{IDEOGRAPHIC FULL STOP})", text):
            yield from textwrap.wrap(sentence, MAX_ANSWER_CHARS, break_on_hyphens=False)
