"""The result of each task, as `leash run` prints it."""

from collections.abc import Sequence
from typing import Any

from leash.report.outcomes import ending_of
from leash.runs import EpisodeLog


def results_payload(
    records: Sequence[EpisodeLog], *, single: bool, as_json: bool
) -> dict[str, Any]:
    """The fields to print beside the summary: every result as JSON, or else only the answers."""
    results = [_result(record) for record in records]
    more = {key: results[0][key] for key in ("ending", "answer")} if single else {}
    if as_json:
        return more | {"results": results}
    return more or {f"answer to {result['task']}": result["answer"] for result in results}


def _result(record: EpisodeLog) -> dict[str, Any]:
    return {
        "task": record.task.id,
        "ending": ending_of(record),
        "answer": record.finish.answer if record.finish else "",
        "passed": record.passed,
        "escalated": record.escalated,
        "cost_usd": record.cost_usd,
        "error": record.error,
    }
