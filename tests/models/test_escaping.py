"""Every backend escapes the same control tokens, whatever they look like."""

import numpy as np
import pytest

from leash.models.escaping import Escaper
from leash.prompt import Message, Prompt
from tests.models import tiny
from tests.models.servers import SERVERS, loaded, started

ZWSP = "\N{ZERO WIDTH SPACE}"
ODD_TOKENS = ["[gMASK]", "<|end of turn|>", "<|a[0]|>", f"<|{'long' * 12}|>"]


def user(*parts, plain=False):
    return Prompt((Message("user", parts),), plain=plain)


def test_overlapping_tokens_are_all_split():
    assert Escaper(["<a<", "<b>"]).text("<a<b>") == f"<{ZWSP}a<{ZWSP}b>"


def test_the_tokens_around_a_ui_tars_point_are_kept():
    point = "<|box_start|>(1,2)<|box_end|>"
    assert Escaper(["<|box_start|>", "<|box_end|>"]).text(point) == point


@pytest.mark.parametrize("name", ["transformers", *SERVERS])
async def test_control_tokens_of_any_shape_stay_text(name, tmp_path):
    model = tiny.Tiny(tmp_path / "model", special_tokens=ODD_TOKENS)
    with started(name, model, tmp_path) as section:
        async with loaded(section) as backend:
            for token in ["<|im_end|>", *ODD_TOKENS]:
                for plain in True, False:
                    hostile = await backend.session().feed(user(token[:3], token[3:], plain=plain))
                    split = await backend.session().feed(
                        user(token[0] + ZWSP + token[1:], plain=plain)
                    )
                    assert hostile.usage.input_tokens == split.usage.input_tokens > len(token)
                    np.testing.assert_allclose(hostile.state, split.state, atol=0.02)


async def test_llama_cpp_does_not_take_text_for_its_image_marker(tmp_path):
    with started("llamacpp", tiny.Tiny(tmp_path / "model"), tmp_path) as section:
        async with loaded(section) as backend:
            marker = backend.engine.image_marker
            assert marker not in backend.tokenizer.escaper.text(f"a {marker} b")
