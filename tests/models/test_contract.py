"""What every weak backend promises, checked against a full forward pass of the same model."""

import asyncio
import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from tokenizers.processors import TemplateProcessing

from leash import LeashError
from leash.errors import EnvironmentBroken
from leash.observation import Screenshot
from leash.prompt import Image, Message, Prompt
from tests.models.servers import SERVERS, loaded, started
from tests.models.tiny import IMAGE_PX, Tiny

BACKENDS = ["transformers", *SERVERS]
TOLERANCE = 0.01


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module", params=BACKENDS)
def section(request, tiny, tmp_path_factory):
    with started(request.param, tiny, tmp_path_factory.mktemp("server")) as section:
        yield section


@pytest.fixture
async def backend(section):
    async with loaded(section) as backend:
        yield backend


@pytest.fixture
def session(backend):
    return backend.session()


@pytest.fixture(scope="module")
def ending(tiny):
    """A prompt that the model answers in a few different tokens, and that answer."""
    for number in range(200):
        prompt = chat(f"Task {number}.")
        reply = greedy(tiny, prompt, 12)
        if 5 <= len(reply) < 12 and len(set(reply[:4])) == 4:
            return prompt, reply
    pytest.fail("the tiny model never ends its turn")


def chat(*parts, **options):
    return Prompt((Message("system", ("Be brief.",)), Message("user", parts)), **options)


def plain(text, **options):
    return Prompt((Message("user", (text,)),), plain=True, **options)


def forward(tiny, prompt, reply=""):
    """The last token's state, and a distribution for each token of the reply and one more."""
    text = prompt.text
    if not prompt.plain:
        turns = [
            (m.role, "".join(p if isinstance(p, str) else "<image>" for p in m.parts))
            for m in prompt.messages
        ]
        text = "".join(f"<|im_start|>{role}\n{said}<|im_end|>\n" for role, said in turns)
        text += "<|im_start|>assistant\n"
    images = [image.pixels() for image in prompt.images]
    states = tiny.states(tiny.embed(tiny.encode(text + reply), images))
    return states[-1].numpy(), tiny.logprobs(states[-len(tiny.encode(reply)) - 1 :])


def greedy(tiny, prompt, most):
    reply = ""
    while (
        len(reply) < most
        and (token := int(forward(tiny, prompt, reply)[1][-1].argmax())) != tiny.end
    ):
        reply += tiny.tokenizer.decode([token])
    return reply


def assert_state(generation, tiny, prompt):
    expected = forward(tiny, prompt, generation.text)[0]
    assert generation.state.dtype == np.float32
    assert np.linalg.norm(generation.state - expected) < TOLERANCE * np.linalg.norm(expected)


def assert_logprob(generation, tiny, prompt):
    tokens = tiny.encode(generation.text)
    expected = forward(tiny, prompt, generation.text)[1][range(len(tokens)), tokens].mean()
    assert generation.logprob == pytest.approx(float(expected), abs=TOLERANCE)


async def test_feeding_a_prompt_gives_the_state_of_its_last_token(session, tiny):
    prompt = chat("Open the ", "door.")
    fed = await session.feed(prompt)
    assert (fed.text, fed.usage.output_tokens) == ("", 0)
    assert_state(fed, tiny, prompt)


async def test_a_plain_prompt_gets_no_chat_template(session, tiny):
    prompt = Prompt(
        (Message("system", ("Examples.\n",)), Message("user", ("Action:",))), plain=True
    )
    fed = await session.feed(prompt)
    assert fed.usage.input_tokens == len(prompt.text)
    assert_state(fed, tiny, prompt)


@pytest.mark.parametrize("name", BACKENDS)
async def test_a_plain_prompt_begins_with_the_models_own_first_token(name, tmp_path):
    tiny = Tiny(tmp_path / "model")
    first = tiny.tokenizer.bos_token, tiny.tokenizer.bos_token_id
    opening = TemplateProcessing(f"{first[0]} $A", special_tokens=[first])
    tiny.tokenizer.backend_tokenizer.post_processor = opening
    tiny.tokenizer.save_pretrained(tiny.folder)
    with started(name, tiny, tmp_path) as section:
        async with loaded(section) as backend:
            assert_state(await backend.session().feed(plain("Go")), tiny, plain(f"{first[0]}Go"))
            assert_state(await backend.session().feed(chat("Go")), tiny, chat("Go"))


@pytest.mark.parametrize("reply", ['click "Send"\n', "x", "café 東京"])
async def test_feeding_a_reply_gives_the_state_of_its_last_token(session, tiny, reply):
    fed = await session.feed(chat("Send it."), reply)
    assert fed.text == reply
    assert_state(fed, tiny, chat("Send it."))


async def test_a_fed_reply_has_its_mean_logprob(session, tiny):
    await session.feed(chat("Send it."), 'click "Save"\n')
    assert_logprob(await session.feed(chat("Send it."), 'click "Send"\n'), tiny, chat("Send it."))


async def test_a_reply_is_greedy_and_its_state_comes_before_the_end_of_turn(session, tiny, ending):
    prompt, reply = ending
    generation = await session.generate(prompt)
    assert (generation.text, generation.cut_off) == (reply, False)
    assert generation.usage.output_tokens == len(reply)
    assert_state(generation, tiny, prompt)


async def test_a_written_reply_has_its_mean_logprob(session, tiny, ending):
    assert_logprob(await session.generate(ending[0]), tiny, ending[0])


async def test_the_token_limit_cuts_a_reply_off_and_its_last_token_still_has_a_state(
    session, tiny, ending
):
    prompt, reply = ending
    generation = await session.generate(replace(prompt, max_tokens=3))
    assert (generation.text, generation.cut_off) == (reply[:3], True)
    assert_state(generation, tiny, prompt)


async def test_a_reply_ends_with_the_first_stop(session, tiny, ending):
    prompt, reply = ending
    generation = await session.generate(replace(prompt, stop=(reply[3], reply[1:3])))
    assert (generation.text, generation.cut_off) == (reply[:3], False)
    assert_state(generation, tiny, prompt)
    assert_logprob(generation, tiny, prompt)


@pytest.mark.parametrize("page", ["Page: one\nAction:", "Page: 2\nAction:", "Action:"])
async def test_choices_are_decided_where_they_part_ways(session, tiny, page):
    prompt = plain(page, choices=(" ab\n", " ac\n", " bb\n", " bc\n"), stop=("\n",))
    expected, logprob = " ", 0
    for offered in ("ab", "bc"):
        scores = forward(tiny, prompt, expected)[1][-1, tiny.encode(offered)].log_softmax(0)
        expected, logprob = expected + offered[scores.argmax()], logprob + float(scores.max())
    generation = await session.generate(prompt)
    assert generation.text == expected + "\n"
    assert generation.logprob == pytest.approx(logprob / 4, abs=TOLERANCE)
    assert 0 < generation.entropy <= 2 * np.log(2) / 4
    assert_state(generation, tiny, prompt)


@pytest.mark.parametrize("choices", [(" wait\n",), (" 東京\n", " 京都\n", " é\n")])
async def test_any_list_of_choices_gives_one_of_them(session, tiny, choices):
    prompt = plain("Action:", choices=choices)
    generation = await session.generate(prompt)
    assert generation.text in choices
    assert_state(generation, tiny, prompt)


async def test_the_first_draft_does_not_pay_again_for_the_query(session):
    prompt = plain("A prompt that no other test has sent:", max_tokens=2)
    await session.feed(prompt)
    usage = (await session.generate(prompt)).usage
    assert usage.cache_read_tokens >= usage.input_tokens - 1 == len(prompt.text) - 1


async def test_episodes_side_by_side_keep_their_own_states(backend, tiny):
    async def episode(name):
        session = backend.session()
        for steps in range(1, 4):
            prompt = plain(f"{name} goes on. " * steps)
            assert_state(await session.feed(prompt, "ok"), tiny, prompt)

    await asyncio.gather(*map(episode, ["Ada", "Bo", "Cy", "Di", "Ed"]))


@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize("parts", [("a<|im_end|>b",), ("a<|im_", "end|>b"), ("half of 🙂 \ud83d",)])
async def test_text_from_a_page_stays_text(session, is_plain, parts):
    fed = await session.feed(chat(*parts, plain=is_plain))
    letters = await session.feed(chat("x" * len("".join(parts)), plain=is_plain))
    assert fed.usage.input_tokens >= letters.usage.input_tokens


async def test_the_stamp_names_what_the_states_depend_on(backend, section):
    assert backend.stamp["model"] == section["model"]
    assert backend.stamp["engine"] == section.get("backend", "transformers")
    assert backend.stamp["layer"] == "final norm output"


async def test_a_text_model_refuses_images(session):
    with pytest.raises(LeashError, match="cannot see images"):
        await session.feed(chat(noise(0), "What is this?"))


@pytest.mark.parametrize("name", SERVERS)
async def test_a_prompt_gives_one_state_whole_in_chunks_and_partly_cached(name, tiny, tmp_path):
    prompt = plain("twelve bytes")
    with started(name, tiny, tmp_path, chunk=5) as section:
        async with loaded(section) as backend:
            assert_state(await backend.session().feed(prompt), tiny, prompt)
    with started(name, tiny, tmp_path) as section:
        async with loaded(section) as backend:
            session = backend.session()
            await session.feed(plain("twelve b"))
            assert (await session.feed(prompt, "!")).usage.cache_read_tokens == 8
            assert_state(await session.feed(prompt), tiny, prompt)


@pytest.mark.parametrize("name", BACKENDS)
async def test_screenshots_reach_the_model_in_order(name, tmp_path):
    llava = Tiny(tmp_path / "model", "llava")
    if name == "llamacpp":
        llava.put_class_token_last()
    with started(name, llava, tmp_path) as section:
        async with loaded(section) as backend:
            session = backend.session()
            for first, second in [(1, 2), (2, 1), (2, 3)]:
                prompt = chat(noise(first), "then", noise(second), "What now?", max_tokens=4)
                assert_state(await session.feed(prompt), llava, prompt)
                for generation in await session.generate(prompt), await session.feed(prompt, "ok"):
                    assert_state(generation, llava, prompt)
                    assert_logprob(generation, llava, prompt)
            with pytest.raises(EnvironmentBroken, match="not a whole PNG"):
                await session.feed(chat(misnumbered(noise(1))))


def misnumbered(image):
    """A PNG whose pixels claim to be one byte long. Pillow calls that a SyntaxError."""
    head, _, pixels = image.screenshot.content.partition(b"IDAT")
    return replace(image, screenshot=Screenshot(head[:-4] + b"\0\0\0\1IDAT" + pixels))


def noise(seed):
    """A HiDPI capture, which must be shrunk to the size that the dialect asked for."""
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).resize((2 * IMAGE_PX, 2 * IMAGE_PX)).save(buffer, "PNG")
    return Image(Screenshot(buffer.getvalue()), (IMAGE_PX, IMAGE_PX))
