"""What came of each task that `leash run` did."""

from collections.abc import Sequence
from typing import Any

from leash.runs import EpisodeLog


def results_payload(
    records: Sequence[EpisodeLog], *, single: bool, as_json: bool
) -> dict[str, Any]:
    """What goes beside the summary: every result for a program, and the answers for a person."""
    results = [_result(record) for record in records]
    more = {key: results[0][key] for key in ("ending", "answer")} if single else {}
    if as_json:
        return more | {"results": results}
    return more or {f"answer to {result['task']}": result["answer"] for result in results}


def _result(record: EpisodeLog) -> dict[str, Any]:
    ending, answer = record.ended and record.ended.ending, ""
    if finish := record.finish:
        ending, answer = "finished" if finish.success else "gave_up", finish.answer
    return {
        "task": record.task.id,
        "ending": ending,
        "answer": answer,
        "passed": record.passed,
        "escalated": record.escalated,
        "cost_usd": record.cost_usd,
        "error": record.error,
    }
