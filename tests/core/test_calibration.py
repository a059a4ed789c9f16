import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from leash import LeashError
from leash.core.calibration import assign_folds, connected, threshold_for_rate
from leash.core.fitting.training_data import TrainingData
from leash.core.metrics import auroc, auroc_interval, mean_interval
from tests.core.banks import bank_of, tasks


def test_a_threshold_holds_only_for_scores_like_those_it_was_calibrated_on():
    scores = np.arange(1, 101) / 100
    threshold = threshold_for_rate(scores, 0.2).threshold
    assert (scores > threshold).sum() == pytest.approx(20, abs=1)
    assert (scores + 0.3 > threshold).sum() == pytest.approx(50, abs=1)


@given(st.lists(st.integers(0, 3), min_size=20, max_size=80), st.floats(0, 1))
def test_tied_scores_still_spend_the_rate(scores, rate):
    scores, tie_breaks = np.array(scores, float), (np.arange(200)[:, None] + 0.5) / 200
    fired = threshold_for_rate(scores, rate).fires(scores, tie_breaks)
    assert fired.mean() == pytest.approx(rate, abs=1 / len(scores) + 0.005)


def test_a_few_scores_give_a_threshold_that_holds_for_new_ones():
    draws = np.random.default_rng(0).random((1000, 9))
    assert 1 - np.mean(
        [threshold_for_rate(scores, 0.1).threshold for scores in draws]
    ) == pytest.approx(0.1, abs=0.01)


def test_a_nan_score_is_refused():
    with pytest.raises(LeashError, match="NaN"):
        threshold_for_rate([1, np.nan], 0.5)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.floats(0.1, 9)), max_size=30))
def test_auroc_agrees_with_scikit_learn(rows):
    scores, failed, weights = zip(*rows, (1, True, 1), (2, False, 1), strict=True)
    expected = roc_auc_score(failed, scores, sample_weight=weights)
    assert auroc(scores, failed, weights) == pytest.approx(expected)


def test_auroc_intervals_cover_the_truth_even_when_rows_are_copies():
    random, covered = np.random.default_rng(0), 0
    groups, failed = np.arange(240) // 4, np.arange(240) < 120
    for _ in range(300):
        found = auroc_interval(random.normal(size=60)[groups] + failed, failed, groups)
        covered += found.low < 0.7602 < found.high
    assert 0.92 < covered / 300 < 0.99


def test_copies_within_a_group_do_not_narrow_the_interval_of_a_mean():
    values = np.arange(30.0)
    copied = mean_interval(values.repeat(9), values.repeat(9))
    assert (copied.low, copied.high) == pytest.approx(
        (mean_interval(values).low, mean_interval(values).high)
    )


@given(st.lists(st.tuples(st.integers(0, 20), st.none() | st.integers(0, 20)), min_size=1))
def test_rows_that_share_any_key_share_a_fold(rows):
    columns = list(zip(*rows, strict=True))
    folds = assign_folds(connected(*columns), np.arange(len(rows)) % 2)
    for column in columns:
        for key in set(column) - {None}:
            assert len({fold for fold, own in zip(folds, column, strict=True) if own == key}) == 1


def test_a_rare_class_is_spread_over_all_folds():
    failed = np.arange(100) < 5
    assert sorted(assign_folds(np.arange(100), failed)[failed]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("key", ["task", "query", "group"])
def test_repeats_equal_prompts_and_groups_stay_in_one_fold(key):
    made = [task | {"group": task["task"]} for task in tasks(60)]
    for first, second in zip(made[:30], made[30:], strict=True):
        second[key] = first[key]
    folds = TrainingData(bank_of(made), seed=0).folds
    assert (folds[:30] == folds[30:]).all() and len(set(folds)) == 5
