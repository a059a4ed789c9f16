"""Any web page, in a fresh profile for each episode."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from playwright.async_api import BrowserContext, Error, Frame, Request

from leash._util.programs import CommandContext
from leash._util.scores import PASS_SCORE
from leash.actions import Action, Finish
from leash.envs.browser.chromium import Chromium, browser_faults, first_line
from leash.envs.browser.document import FRAME_TIMEOUT_S, MAX_FRAMES, Document
from leash.envs.browser.element_list import ElementList
from leash.envs.browser.login import SavedLogin
from leash.envs.browser.navigation_guard import AllowedSites, NavigationGuard
from leash.envs.browser.page_actor import PageActor
from leash.envs.browser.page_observer import PageObserver
from leash.envs.browser.sign_in import SIGN_OUT, sign_in_signs
from leash.envs.browser.window import BrowserWindow
from leash.envs.secrets import Secrets
from leash.envs.settings import EnvironmentSettings
from leash.envs.stepping import run_actions
from leash.errors import BadAction, EnvironmentBroken
from leash.observation import Observation
from leash.tasks import Task, checks
from leash.tasks.setup import Setup
from leash.tasks.sites import Sites

CLOSE_TIMEOUT_S = 10

# A list's popup is a window of its own, which screenshots miss and clicks cannot reach. This has
# it drawn in the page instead, from the moment that it is pressed.
_IN_PAGE_POPUPS = """addEventListener("pointerdown", (event) => {
    const list = event.composedPath()[0];
    if (list.tagName !== "SELECT" || list.multiple || list.size > 1) return;
    if (getComputedStyle(list).appearance === "base-select") return;
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("::picker(select) { appearance: base-select }");
    list.getRootNode().adoptedStyleSheets.push(sheet);
    const size = { width: `${list.offsetWidth}px`, height: `${list.offsetHeight}px` };
    const fit = { boxSizing: "border-box", minHeight: 0, alignItems: "center", overflow: "hidden" };
    Object.assign(list.style, size, fit);
    list.style.setProperty("appearance", "base-select", "important");
    list.offsetWidth;
}, true)"""

# Pages keep their "Saved!" hidden until it is true. Form state counts however it is drawn.
_ANY_SHOWN = """nodes => nodes.some((node) =>
    node.matches("input, option, head *") || node.checkVisibility({ visibilityProperty: true }))"""


class WebHost:
    def __init__(self, settings: EnvironmentSettings, secrets: Secrets) -> None:
        self._settings = settings
        self._secrets = secrets
        self._login = SavedLogin(settings.login) if settings.login else None
        if warning := settings.sandbox_warning:
            logging.getLogger(__name__).warning(warning)
        self._chromium = Chromium(settings.chromium, sandbox=settings.sandbox and not warning)
        self._border: NavigationGuard | None = None
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator["WebEnvironment"]:
        setup, settings = Setup.of(task), self._settings
        place = CommandContext(setup.folder, {**os.environ, **checks.task_variables(task, setup)})
        territory = AllowedSites(Sites([setup.url, *setup.sites, *settings.sites]))
        login = self._login if self._login and self._login.covers(setup) else None
        if login:
            login.require_unexpired(setup)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(checks.prepared(setup, place))
            with browser_faults():
                border = await self._guarded_browser()
                context = await border.browser.new_context(
                    viewport={"width": settings.screen[0], "height": settings.screen[1]},
                    device_scale_factor=settings.scale,
                    storage_state=self._login.state if self._login else None,
                    accept_downloads=False,
                )
                stack.push_async_callback(_close, context)
                await context.add_init_script(_IN_PAGE_POPUPS)
                window = BrowserWindow(context, territory, settings)
                await context.new_page()
                target = await (await window.tab()).session.send("Target.getTargetInfo")
            profile = target["targetInfo"]["browserContextId"]
            stack.enter_context(border.guarding(profile, territory))
            yield WebEnvironment(task, setup, place, window, settings, self._secrets, login)

    async def aclose(self) -> None:
        await self._chromium.aclose()

    async def _guarded_browser(self) -> NavigationGuard:
        async with self._starting:
            browser = await self._chromium.browser()
            if not (self._border and self._border.browser is browser):
                self._border = await NavigationGuard.around(browser)
            return self._border


class WebEnvironment:
    def __init__(
        self,
        task: Task,
        setup: Setup,
        place: CommandContext,
        window: BrowserWindow,
        settings: EnvironmentSettings,
        secrets: Secrets,
        login: SavedLogin | None,
    ) -> None:
        """`login` is the saved login, if it holds anything for this task's sites."""
        self._task, self._setup, self._place = task, setup, place
        self._window, self._settings, self._secrets = window, settings, secrets
        self._hands = PageActor(window, secrets, Sites([setup.url, *setup.sites]))
        self._sight = PageObserver(window, ElementList(secrets, self._hands.typed), settings)
        self._answer = ""
        self._login, self._signed_out = login, False
        if login:
            window.page.context.on("request", self._note_sign_out)

    async def reset(self) -> Observation:
        with self._secrets.scrubbing_errors(), browser_faults():
            await self._start()
            await self._require_undone()
        return await self.step([])

    async def step(self, actions: Sequence[Action]) -> Observation:
        screen = self._settings.screen
        with self._secrets.scrubbing_errors(), browser_faults():
            executed, error = await run_actions(actions, screen, self._act)
            instruction = self._secrets.scrub(self._task.instruction)
            return await self._sight.look(
                Observation(instruction=instruction, screen=screen, error=error, executed=executed)
            )

    async def score(self) -> float | None:
        with self._secrets.scrubbing_errors(), browser_faults():
            text, selected = await self._last_page() if self._checks_read_page else ("", False)
            score = await checks.score(self._setup, self._outcome(text), self._place, selected)
            if score is None or score < PASS_SCORE:
                await self._require_login_lasted()
            return score

    @property
    def _checks_read_page(self) -> bool:
        setup = self._setup
        return bool(setup.check_text or setup.check_selector or setup.check_python)

    def _outcome(self, text: str | None) -> checks.Outcome:
        return checks.Outcome(
            task=self._task,
            folder=self._setup.folder,
            answer=self._answer,
            url=self._secrets.scrub(self._window.page.url),
            text=text and self._secrets.scrub(text),
        )

    async def _require_undone(self) -> None:
        found = None if self._checks_read_page else ("", False)
        # A dialog is the agent's to answer, and a page may be leaving by itself.
        if not (found or self._window.dialog):
            with suppress(Error):
                found = await self._window.unless_interrupted(self._read())
        text, selected = found or (None, False)
        await checks.require_undone(self._setup, self._outcome(text), self._place, selected)

    async def _require_signed_in(self) -> None:
        """Raise if the start page, just opened, turned the saved login away."""
        if not self._login:
            return
        signs = await sign_in_signs(self._window, self._setup.url)
        if signs.unauthorised:
            raise self._login.expired("the start page answers 401")
        if signs.turned_away or (signs.form and self._login.lost_a_server_cookie(self._setup)):
            raise self._login.expired("the start page asks to sign in")

    async def _require_login_lasted(self) -> None:
        """Raise if the login expired during the episode. Signing out is the agent's own doing."""
        if not self._login or self._signed_out:
            return
        self._login.require_unexpired(self._setup)
        signs = await sign_in_signs(self._window, self._setup.url)
        if signs.turned_away or signs.form:
            # The agent may just have followed a link there, so the start page decides.
            await self._start()

    def _note_sign_out(self, request: Request) -> None:
        self._signed_out |= bool(SIGN_OUT.search(request.url))

    async def _start(self) -> None:
        await self._window.unless_interrupted(self._open(), extra_s=5)
        with suppress(BadAction):  # What a page does unasked is not the agent's doing.
            await self._window.settle()
        await self._require_signed_in()

    async def _open(self) -> None:
        page, url = self._window.page, self._setup.url
        try:
            # A selector that cannot be read is found out before any step is paid for.
            await self._selects()
        except Error as error:
            raise EnvironmentBroken(f"check_selector is wrong: {first_line(error)}") from error
        try:
            timeout_ms = 1000 * self._settings.timeout_s
            response = await page.goto(url, wait_until="commit", timeout=timeout_ms)
        except Error as error:
            if refusal := self._window.refusal():
                expired = " If it is a sign-in service, the login has expired." * bool(self._login)
                raise EnvironmentBroken(
                    f"{url} leads elsewhere: {refusal} Add it to `sites` if it belongs there."
                    + expired
                ) from error
            raise EnvironmentBroken(f"Cannot open {url}: {first_line(error)}") from error
        if response and response.status >= 500:
            raise EnvironmentBroken(f"Cannot open {url}: its server answered {response.status}.")

    async def _act(self, action: Action) -> None:
        if isinstance(action, Finish):
            self._answer = action.answer
        else:
            await self._hands.act(action, self._sight.other_tabs)

    async def _last_page(self) -> tuple[str, bool]:
        """Its text, and whether the selector finds anything in it."""
        for _ in range(MAX_FRAMES):
            # A question that the agent left open was never answered with yes.
            if self._window.dialog:
                await self._window.answer_dialog(accept=False)
            if found := await self._window.unless_interrupted(self._read()):
                return found
        raise EnvironmentBroken("The page keeps opening dialogs, so it cannot be checked.")

    async def _read(self) -> tuple[str, bool]:
        main, *frames = self._window.page.frames
        texts = [await Document(main, real=True).call("pageText")]
        selected = await self._selects()
        for frame in frames[:MAX_FRAMES]:
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(FRAME_TIMEOUT_S):
                    if frame.url and await (await frame.frame_element()).is_visible():
                        texts.append(await Document(frame, real=True).call("pageText"))
                        selected = selected or await self._selects(frame)
        return " ".join(texts), selected

    async def _selects(self, frame: Frame | None = None) -> bool:
        selector = self._setup.check_selector
        scope = frame or self._window.page
        return bool(selector and await scope.locator(selector).evaluate_all(_ANY_SHOWN))


async def _close(context: BrowserContext) -> None:
    with suppress(Error, TimeoutError):
        await asyncio.wait_for(context.close(), CLOSE_TIMEOUT_S)
