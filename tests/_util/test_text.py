import json

from hypothesis import given
from hypothesis import strategies as st

from leash._util.text import read_json

PIECES = ["\ud83d", "\ude42", "🙂", "\\", "ud83d", "\\ud83d", '"', "é"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_only_half_characters_are_replaced_in_an_answer(text):
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert read_json(json.dumps({"text": text}).encode()) == {"text": whole}


def test_bytes_that_end_inside_a_character_are_still_an_answer():
    assert read_json(b'["a\xf0\x9f"]') == ["a\N{REPLACEMENT CHARACTER}"]
