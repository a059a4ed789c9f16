import pytest
import torch


@pytest.fixture(autouse=True)
def full_float32(monkeypatch):
    """On CUDA, convolutions round to TF32 by default, which alone exceeds the tests' tolerances."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
