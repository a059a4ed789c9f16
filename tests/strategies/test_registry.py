"""The registry's declarations, the reading of names, and the lots that `random` draws."""

import pytest

from leash import LeashError
from leash.strategies.registry import STRATEGIES, at_random, parse
from leash.tasks import Task

TASKS = [Task(id=f"task-{number}", instruction="Look.") for number in range(200)]


def given_to_strong(spec):
    return {task.id for task in TASKS if spec.strategy(task).first == "strong"}


def test_a_name_gives_a_declaration_a_rate_and_a_view():
    info = parse("leash@0.3/new-families")
    assert (info.base, info.rate, info.new_families, info.plain) == ("leash", 0.3, True, False)
    assert info.kind == "gated" and info.learns and not parse("leash@0.3").learns


@pytest.mark.parametrize("name", ["mine", "leash-mine", "leash@high", "handoff-at-1", ""])
def test_a_name_that_is_not_declared_is_kept_as_it_is_and_listed_last(name):
    info = parse(name)
    assert (info.name, info.kind, info.plain) == (name, None, True)
    assert all(parse(declared).sort_key < info.sort_key for declared in STRATEGIES)
    assert info.sampled_handoff == (name == "handoff-at-1")


def test_declarations_refer_to_each_other_and_have_distinct_places():
    infos = STRATEGIES.values()
    assert {name for i in infos for name in (i.variant_of, i.without_shadow)} <= {*STRATEGIES, None}
    assert len({info.order for info in infos}) == len(infos)


def test_random_draws_an_exact_share_of_known_tasks_in_any_order():
    drawn = given_to_strong(at_random(TASKS, 0.3))
    assert len(drawn) == 60 and drawn == given_to_strong(at_random(TASKS[::-1], 0.3))


def test_random_draws_a_lot_for_each_task_that_it_did_not_know():
    assert len(given_to_strong(at_random(None, 0.3))) == pytest.approx(60, abs=20)


def test_random_prefers_the_share_that_leash_escalated_and_needs_some_rate():
    assert len(given_to_strong(at_random(TASKS, 0.3, [True, False]))) == 100
    with pytest.raises(LeashError, match="needs a rate"):
        at_random(None, None)
