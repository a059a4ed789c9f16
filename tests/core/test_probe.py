import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leash import LeashError, Probe, fit
from leash.core.fitting import paper
from leash.core.fitting.states import States
from leash.core.fitting.training_data import TrainingData
from leash.core.metrics import auroc
from tests.core.banks import bank_of, tasks


def written_out(hidden, failed, ridge, new):
    hidden = hidden.astype(float)
    z, new = ((rows - hidden.mean(0)) / hidden.std(0) for rows in (hidden, new))
    means = z[~failed].mean(0), z[failed].mean(0)
    within = z - np.where(failed[:, None], means[1], means[0])
    covariance = within.T @ within / (len(z) - 2) + ridge * np.eye(z.shape[1])
    gaps = np.stack([new - mean for mean in means])
    solved = np.linalg.solve(covariance, gaps.reshape(-1, z.shape[1]).T).T.reshape(gaps.shape)
    to_pass, to_fail = (gaps * solved).sum(2)
    return to_pass - to_fail


@given(st.integers(4, 30), st.integers(1, 40), st.floats(0.01, 100), st.integers(0, 99))
def test_the_score_is_the_gap_between_two_mahalanobis_distances(rows, width, ridge, seed):
    random = np.random.default_rng(seed)
    hidden = random.normal(5, random.uniform(0.1, 9, width), (rows + 3, width))
    failed = np.arange(rows) % 3 == 0
    expected = written_out(hidden[:rows], failed, ridge, hidden)
    probe = Probe.fit(hidden[:rows], failed, ridge)
    assert probe.score(hidden) == pytest.approx(expected, rel=1e-6, abs=1e-6)
    assert probe.score(hidden[0]) == pytest.approx(expected[0], rel=1e-6, abs=1e-6)


def test_the_score_is_exact_on_real_states(real_data):
    recorded = np.load(real_data / "miniwob" / "smollm2_135m.npz")
    steps = recorded["step_hidden"], recorded["weak_passed"][recorded["step_episode"]] == 0
    wide = np.load(real_data / "hidden_states" / "terminalbench_hidden.npz")["X"][:, :2048]
    for hidden, failed in (steps, (wide, np.arange(len(wide)) % 2 == 0)):
        expected = written_out(hidden[9:], failed[9:], 1.0, hidden[:20])
        assert Probe.fit(hidden[9:], failed[9:]).score(hidden[:20]) == pytest.approx(expected)


def test_constant_features_change_nothing():
    hidden, failed = np.random.default_rng(0).normal(size=(20, 4)), np.arange(20) < 8
    padded = np.c_[hidden, np.full(20, 0.1), np.zeros(20)]
    score = Probe.fit(padded, failed).score([*hidden[0], 7, 7])
    assert score == pytest.approx(Probe.fit(hidden, failed).score(hidden[0]))


@pytest.mark.parametrize(
    ("hidden", "failed", "ridge", "cause"),
    [
        (np.eye(4), [1, 1, 1, 1], 1, "with both"),
        (np.eye(4), [1, 0], 1, "one label a row"),
        (np.eye(4) * np.nan, [1, 0, 1, 0], 1, "NaN"),
        (np.eye(4), [1, 0, 1, 0], 0, "above 0"),
    ],
)
def test_a_probe_refuses_what_it_cannot_fit(hidden, failed, ridge, cause):
    with pytest.raises(LeashError, match=cause):
        Probe.fit(hidden, failed, ridge)


@pytest.mark.parametrize("width", [16, 300])
def test_the_paper_recipe_equals_the_method_done_the_slow_way(width):
    bank = bank_of(tasks(60, width=width, query=3))
    data, policy = TrainingData(bank, seed=0), fit(bank, 0.4, recipe="paper")

    def slowly(hidden, failed, folds):
        def held_out(ridge):
            scores = np.zeros(len(hidden))
            for own in folds == np.arange(5)[:, None]:
                scores[own] = Probe.fit(hidden[~own], failed[~own], ridge).score(hidden[own])
            by_fold = [auroc(scores[folds == k], failed[folds == k]) for k in range(5)]
            return sum(by_fold), ridge, scores

        _, ridge, scores = max(map(held_out, paper.RIDGES))
        return Probe.fit(hidden, failed, ridge), scores

    queries, steps = np.stack([e.query for e in bank]), np.concatenate([e.steps for e in bank])
    first, query_scores = slowly(queries, data.failed, data.folds)
    later, step_scores = slowly(steps, data.step_failed, data.folds[data.episode_index])
    gate, new = policy.start(), np.ones(width)
    for decision, probe, threshold in (
        (gate.route(new), first, np.quantile(query_scores, 0.8)),
        (gate.step(new), later, np.quantile(data.maxima(step_scores), 0.75)),
        (gate.shadow(new), later, np.quantile(step_scores, 0.9)),
    ):
        assert decision.score == pytest.approx(probe.score(new), rel=1e-3)
        assert decision.threshold == pytest.approx(threshold, rel=1e-3)


def test_states_too_large_to_keep_give_the_same_products(monkeypatch):
    random = np.random.default_rng(0)
    parts = [random.standard_normal((rows, 5), np.float32) for rows in (0, 700, 3, 0, 600, 0)]
    monkeypatch.setattr("leash.core.fitting.states.KEPT_BYTES", 0)
    states, whole = States(parts), np.concatenate(parts)
    whole -= whole.mean(0)
    assert states.project(np.eye(5)) == pytest.approx(whole.T, abs=1e-5)
    assert states.take(np.array([0, 700, 703])) == pytest.approx(whole[[0, 700, 703]], abs=1e-5)
