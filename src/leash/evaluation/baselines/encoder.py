"""A small text encoder for the baselines, used as it is or fine-tuned into a classifier."""

import copy
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from leash.errors import LeashError
from leash.prompt import Usage
from leash.protocols import Meter

MAX_TOKENS = 128
BATCH = 16
MAX_EPOCHS = 5

LabelledText = tuple[str, bool]


@dataclass(frozen=True)
class _EncoderOutput:
    """An encoder's output with its usage, which is what a meter bills."""

    value: Any
    usage: Usage


class Encoder(torch.nn.Module):
    """A pretrained text encoder with a linear head for classifying."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name, truncation_side="left")
            self._model = AutoModel.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise LeashError(f"Cannot load {name!r}. Set `encoder` under [baselines].") from error
        self._name = name
        self._head = torch.nn.Linear(self._model.config.hidden_size, 1)
        for parameter in self._head.parameters():
            torch.nn.init.zeros_(parameter)

    def forward(self, texts: Sequence[str]) -> torch.Tensor:
        """The mean state of each text's tokens."""
        batch = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        mask = batch["attention_mask"][..., None]
        pooled: torch.Tensor = (self._model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
        return pooled

    @torch.inference_mode()
    def embed(self, text: str) -> np.ndarray:
        return torch.nn.functional.normalize(self([text]))[0].numpy()

    @torch.inference_mode()
    def probability(self, text: str) -> float:
        return float(self._head(self([text])).sigmoid())

    def fine_tune(self, train: Sequence[LabelledText], valid: Sequence[LabelledText]) -> None:
        """Train every weight, and keep the epoch that does best on `valid`.

        Dropout stays off, so the same data gives the same classifier.
        """
        positives = sum(label for _, label in train)
        balance = torch.tensor((len(train) - positives + 1) / (positives + 1))
        criterion = torch.nn.BCEWithLogitsLoss(pos_weight=balance, reduction="sum")

        def loss(rows: Sequence[LabelledText]) -> Any:
            texts, labels = zip(*rows, strict=True)
            return criterion(self._head(self(texts))[:, 0], torch.tensor(labels).float())

        groups = [
            {"params": self._model.parameters()},
            {"params": self._head.parameters(), "lr": 3e-3},
        ]
        optimiser, order = torch.optim.AdamW(groups, lr=5e-5), random.Random(0)
        best_loss, best = math.inf, self.state_dict()
        for _ in range(MAX_EPOCHS):
            for rows in _batches(order.sample(train, len(train))):
                optimiser.zero_grad()
                loss(rows).backward()
                optimiser.step()
            with torch.inference_mode():
                valid_loss = sum(float(loss(rows)) for rows in _batches(valid))
            if valid_loss <= best_loss:
                best_loss, best = valid_loss, copy.deepcopy(self.state_dict())
        self.load_state_dict(best)

    async def billed(self, read: Callable[[str], Any], text: str, meter: Meter) -> Any:
        """Call `read(text)`, and charge its time to the episode."""

        async def request() -> _EncoderOutput:
            start = time.thread_time()
            value = read(text)
            spent = time.thread_time() - start
            tokens = min(len(self._tokenizer.tokenize(text)), MAX_TOKENS)
            usage = Usage(provider="local", model=self._name, input_tokens=tokens, compute_s=spent)
            return _EncoderOutput(value, usage)

        return (await meter.pay("monitor", request)).value


def _batches(rows: Sequence[LabelledText]) -> list[Sequence[LabelledText]]:
    return [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
