"""Seeded pages, screens and weights for timing the weak step."""

import io

import PIL.Image
import PIL.ImageDraw
import torch
import transformers as hf
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

from leash.actions import Click, Type
from leash.models.local.hardware import choose_device
from leash.observation import Element, Observation, Screenshot
from leash.transcript import Turn

WORDS = [
    "account",
    "address",
    "billing",
    "colour",
    "delivery",
    "invoice",
    "message",
    "newsletter",
    "password",
    "profile",
    "receipt",
    "support",
]


class Form:
    """A page of four to eight controls that reacts to clicks and typing."""

    def __init__(self, rng):
        names = rng.sample(WORDS, rng.randint(3, 7))
        roles = ["textbox", "checkbox", *rng.choices(["textbox", "checkbox", "link"], k=5)]
        self.elements = {n: Element(role=r, name=n) for n, r in zip(names, roles, strict=False)}
        self.elements["Submit"] = Element(role="button", name="Submit")
        code = f"{rng.getrandbits(16):x}"
        self.instruction = f'Enter "{code}" as the {names[0]}, tick {names[1]} and submit.'

    def observe(self):
        elements = tuple(self.elements.values())
        return Observation(instruction=self.instruction, screen=(1280, 720), elements=elements)

    def act(self, transcript, dialect, reply):
        actions = tuple(dialect.parse(reply, (1280, 720)))
        match actions[0]:
            case Type(element=name, text=text):
                self._change(name, value=text)
            case Click(element=name) if self.elements[name].role == "checkbox":
                self._change(name, state="" if self.elements[name].state else "checked")
        return transcript.after(Turn("weak", actions, reply, dialect.name), self.observe())

    def _change(self, name, **fields):
        self.elements[name] = self.elements[name].model_copy(update=fields)


def desktop(rng):
    """A 1080p screen of labelled windows. What it shows does not change the work of seeing it."""
    image, content = PIL.Image.new("RGB", (1920, 1080), "steelblue"), io.BytesIO()
    draw = PIL.ImageDraw.Draw(image)
    for word in rng.sample(WORDS, 6):
        left, top = rng.randrange(1400), rng.randrange(700)
        draw.rectangle((left, top, left + 500, top + 360), "white", "black")
        draw.text((left + 20, top + 20), word, "black", font_size=40)
    image.save(content, "PNG")
    screenshot = Screenshot(content.getvalue())
    return Observation(instruction="Open the invoice.", screen=image.size, screenshot=screenshot)


_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
    "{{ p.text if p.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
_TEXT_8B = {
    "hidden_size": 4096,
    "intermediate_size": 12288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
_TOWER_8B = {
    "hidden_size": 1152,
    "intermediate_size": 4304,
    "depth": 27,
    "num_heads": 16,
    "deepstack_visual_indexes": [8, 16, 24],
}
_TEXT_TOY = dict(zip(_TEXT_8B, [32, 32, 1, 1, 1], strict=True))
_TOWER_TOY = dict(zip(_TOWER_8B, [16, 16, 1, 1, [0]], strict=True))


def save_random_qwen3_vl(folder, tokenizer_of, shrink, device):
    tokenizer = hf.AutoTokenizer.from_pretrained(tokenizer_of)
    tokenizer.add_tokens(
        ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>"], special_tokens=True
    )
    tokenizer.chat_template = _TEMPLATE
    text, tower = (_TEXT_TOY, _TOWER_TOY) if shrink else (_TEXT_8B, _TOWER_8B)
    config = hf.Qwen3VLConfig(
        text_config=text | {"vocab_size": 151_936, "head_dim": 128},
        vision_config=tower | {"out_hidden_size": text["hidden_size"], "patch_size": 16},
        image_token_id=len(tokenizer) - 1,
    )
    torch.manual_seed(0)
    with choose_device(device):
        model = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    for part in model, tokenizer, Qwen2VLImageProcessorPil(patch_size=16):
        part.save_pretrained(folder)
