"""`leash eval --all`, baselines included, with a tiny random encoder."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from transformers import BertConfig, BertModel, BertTokenizer

from leash import LeashError
from leash.core.fitting.paper import RIDGES
from leash.evaluation.baselines import bank_tables
from leash.evaluation.baselines.encoder import Encoder
from leash.evaluation.baselines.estimators import relative_mahalanobis
from leash.evaluation.compare import EVERYTHING
from leash.evaluation.fitting import BASELINES
from leash.runs import Run
from leash.strategies.registry import STRATEGIES


@pytest.fixture
def encoder(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "win", "lose"]
    words += ["easy", "hard", "doomed", *map(str, range(20))]
    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), hidden_size=16, **sizes)).save_pretrained(
        tmp_path / "e"
    )
    BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(tmp_path / "e")
    return tmp_path / "e"


def test_one_command_runs_every_experiment(fitted, cli, encoder):
    with Path("leash.toml").open("a") as config:
        config.write(f"[baselines]\nencoder = '{encoder}'\n")
    strategies = cli("eval --all")["strategies"]
    assert set(EVERYTHING) - set(strategies) == {"progress-advantage"}  # There is no base model.
    assert not any(figures["errors"] for figures in strategies.values())
    assert strategies["prompt-router"]["success"] > strategies["random"]["success"]
    assert strategies["family-rate"]["success"] > strategies["weak"]["success"]
    assert "monitor" in {bill.role for bill in Run("runs/eval").record("stepwise", "easy0-0").bills}
    rows = json.loads(Path("runs/eval/tables/estimators.json").read_text())["rows"]
    aurocs = {(gate, name): seen["value"] for gate, name, seen, *_ in rows}
    assert aurocs["initial", "pooled LDA"] > 0.95 and aurocs["initial", "entropy"] == 0.5
    assert "Bank size" in Path("runs/eval/report.html").read_text()
    judged = fitted.strong.judged
    cli("eval --strategy stepwise")
    assert fitted.strong.judged == judged > 0


def test_experiments_can_be_left_out_by_pattern(fitted, cli):
    assert list(cli("eval --all --skip [!w]*")["strategies"]) == ["weak"]
    with pytest.raises(LeashError, match="Did you mean 'manager'"):
        cli("eval --all --skip manger")


def test_a_missing_scikit_learn_is_named_before_any_episode(fitted, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.decomposition", None)
    monkeypatch.delitem(sys.modules, "leash.evaluation.baselines.estimators")
    monkeypatch.delitem(sys.modules, bank_tables.__name__)
    monkeypatch.delattr("leash.evaluation.baselines.bank_tables")
    with pytest.raises(LeashError, match=r"leash-cua\[eval\]"):
        cli("eval --all")
    assert not list(Run("runs/eval").records())


def test_every_declared_baseline_has_a_function_that_fits_it():
    assert set(BASELINES) == {name for name, info in STRATEGIES.items() if info.kind == "baseline"}


def test_a_baseline_that_cannot_run_says_why_when_it_is_named(fitted, cli):
    with pytest.raises(LeashError, match="base_model"):
        cli("eval --strategy progress-advantage")


def test_a_fine_tuned_encoder_learns_its_labels_the_same_way_twice(encoder):
    def trained():
        model = Encoder(str(encoder))
        rows = [("a lose", True), ("a win", False)]
        model.fine_tune(rows * 100, rows)
        return model.probability("a lose"), model.probability("a win")

    first = trained()
    assert first[0] > 0.5 > first[1] and first == trained()


def test_a_perfect_score_within_a_family_gets_no_interval_of_no_width():
    failed, one_family, prompts = np.arange(8) < 3, np.zeros(8), np.arange(8)
    assert bank_tables._within(1.0 * failed, failed, one_family, prompts) == 1


def test_relative_mahalanobis_is_the_two_distances_written_out():
    rng = np.random.default_rng(0)
    train, test, failed = rng.normal(size=(12, 20)), rng.normal(size=(3, 20)), np.arange(12) < 5
    z, new = ((x - train.mean(0)) / train.std(0) for x in (train, test))

    def squared(rows, point):
        precision = np.linalg.inv(np.cov(rows.T, bias=True) + RIDGES[0] * np.eye(20))
        return mahalanobis(point, rows.mean(0), precision) ** 2

    expected = [squared(z[~failed], point) - squared(z, point) for point in new]
    assert relative_mahalanobis(train, failed, test)[0] == pytest.approx(expected)
