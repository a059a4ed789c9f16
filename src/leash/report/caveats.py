"""What a reader who stops at the verdict should still know."""

from collections.abc import Iterator

from leash.report import names
from leash.report.results import RunResults, StrategyResults
from leash.report.router_metrics import RouterMetrics
from leash.report.tables import counted


def qualify(results: RunResults, subject: StrategyResults) -> Iterator[str]:
    name, yardstick = subject.name, RouterMetrics.of(results)
    routes = subject not in (results.weak, results.strong)
    fair = routes and yardstick and yardstick.holds_for(subject)
    if fair and yardstick and (edge := yardstick.over_random_at_cost(subject)):
        clear = edge.surely_above(0) or edge.surely_below(0)
        doubt = "" if clear else ", which could be chance"
        yield f"Against random routing at the same {results.cost_name}: {edge.in_points}{doubt}."
    if routes and subject.finished and not any(one.escalated for one in subject.finished):
        yield f"{name} handed over no task, so these are the weak agent's results."
    unseen = results.series.get(name + names.NEW_FAMILIES)
    if unseen and results.strong and results.comparable(unseen, results.strong):
        saving, change = (
            results.saving(unseen, results.strong),
            results.change(unseen, results.strong),
        )
        if saving and change:
            yield f"On families it was not fitted on: saving {saving}, success {change.in_points}."
    target, rate = results.target(subject), subject.rate
    if rate and target is not None and (rate.surely_above(target) or rate.surely_below(target)):
        yield f"{name} escalated {rate.text} of tasks, against a target of {target:.0%}."
    if tasks := sum(outcome.ungated_handoff for outcome in subject.finished):
        yield (
            f"{name} handed over {counted(tasks, 'task')} with no gate firing, because the weak "
            "agent was stuck, out of steps or broken."
        )
    for ending, words in (("gave_up", "gave up on"), ("needs_person", "needed a person for")):
        if tasks := sum(outcome.ending == ending for outcome in subject.finished):
            yield f"{name} {words} {counted(tasks, 'task')}."
    if len({len(series.outcomes) for series in results.played}) > 1:
        yield "Not every strategy ran every task. Changes and savings are paired; the plot is not."
    if tasks := sum(outcome.helped for outcome in subject.finished):
        yield f"A person helped {name} with {counted(tasks, 'task')}, at no counted cost."
    if tasks := sum(outcome.unfamiliar for outcome in subject.outcomes):
        yield f"On {counted(tasks, 'unfamiliar task')}, far from the bank, the scores say little."
    if not results.priced and any(outcome.cost.served for outcome in results.outcomes):
        yield "A server's model time is the wait for its answer. For its cost, set [prices]."
    if errors := sum(series.errors for series in results.played):
        yield f"{counted(errors, 'episode')} ended in an error, which is not counted as a failure."
    if running := len(results.started) - len(results.outcomes):
        yield f"The run is still going, so this leaves out {counted(running, 'episode')} under way."
    if judged := sum(outcome.origin == "model" for outcome in results.outcomes):
        yield f"{counted(judged, 'score')} came from a model's judgement, not from a check."
    if replayed := sum(series.replayed for series in results.played):
        yield (
            f"{replayed:,} of {counted(len(results.outcomes), 'episode')} replayed recorded "
            "requests, billed as they were when recorded."
        )
