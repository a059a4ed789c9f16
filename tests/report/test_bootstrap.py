import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from leash.core.metrics import Bootstrap, Estimate
from leash.report.estimates import mean
from leash.report.tables import format_value


def test_repeating_a_prompt_does_not_narrow_the_interval():
    scores = np.arange(100) % 2.0
    once = mean(Bootstrap([str(i) for i in range(100)]), scores, "share")
    repeated = mean(Bootstrap([str(i) for i in range(100)] * 9), np.tile(scores, 9), "share")
    assert repeated == once
    assert (once.low, once.high) == pytest.approx((0.402, 0.598), abs=0.015)


def test_ten_successes_get_the_exact_binomial_bound():
    success = mean(Bootstrap(list("abcdefghij")), np.ones(10), "share")
    assert (success.low, success.high) == pytest.approx((0.6915, 1), abs=1e-4)


def test_intervals_cover_the_truth_when_prompts_repeat():
    rng = np.random.default_rng(0)
    prompts = np.repeat(np.arange(80), rng.integers(1, 6, 80))
    bootstrap = Bootstrap(list(map(str, prompts)))
    shares = [mean(bootstrap, 1.0 * (rng.random(80) < 0.7)[prompts], "share") for _ in range(400)]
    assert 0.92 <= np.mean([share.low <= 0.7 <= share.high for share in shares]) <= 0.98


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.sampled_from("ab")), max_size=25))
def test_auroc_within_strata_agrees_with_scikit_learn(rows):
    risks, failed = (np.array([row[i] for row in rows], float) for i in (0, 1))
    strata = [row[2] for row in rows]
    wins = pairs = 0
    for stratum in "ab":
        inside = np.array([name == stratum for name in strata], bool)
        if size := failed[inside].sum() * (1 - failed[inside]).sum():
            wins, pairs = wins + size * roc_auc_score(failed[inside], risks[inside]), pairs + size
    auroc = Bootstrap(list(map(str, range(len(rows))))).auroc(risks, failed, strata)[0]
    assert auroc == pytest.approx(wins / pairs if pairs else np.nan, nan_ok=True)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.00001234, "usd", "$0.0000123"),
        (1234.5, "usd", "$1,234.50"),
        (0.031, "points", "+3.1"),
        (-0.0001, "points", "0.0"),
        (-0.25, "share", "\N{MINUS SIGN}25.0%"),
    ],
)
def test_figures_keep_their_sign_and_small_costs_their_digits(value, unit, text):
    assert format_value(value, unit) == text


def test_an_estimate_without_an_interval_is_sure_of_nothing():
    assert f"{Estimate(0.5, 0.25, 1):.0%}; {Estimate(0.5):.0%}" == "50% (25% to 100%); 50%"
    assert not Estimate(0.5).surely_above(0) and not Estimate(0.5).surely_below(1)
