"""The count of evaluation tasks that begin just as a reference task did, and so flatter leash."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from leash import events
from leash._util.files import write_atomically
from leash.runs import EpisodeLog, Run
from leash.runs.training_episodes import load_training_episodes


@dataclass(frozen=True)
class Overlap:
    """The evaluation tasks whose first prompt was also that of a reference task."""

    tasks: int
    """How many evaluation tasks got as far as their first screen."""
    repeated: list[str]
    """The ids of those with the instruction and the first screen of a reference task."""

    @classmethod
    def of(cls, records: Sequence[EpisodeLog], references: Sequence[Path]) -> Self | None:
        """Find the overlap, or return None if there is no reference run to compare with."""
        runs = [Run(path) for path in references if (path / "run.json").exists()]
        known = {example.record.prompt_id for example in load_training_episodes(runs).examples}
        if not known:
            return None
        begun = [record for record in records if record.of(events.Observed)]
        repeated = {record.task.id for record in begun if record.prompt_id in known}
        return cls(len({record.task.id for record in begun}), sorted(repeated))

    def __str__(self) -> str:
        count = f"{len(self.repeated)} of {self.tasks} tasks repeat a reference prompt exactly"
        return f"{count}, so new tasks may do worse." if self.repeated else f"{count}."


def write_table(overlap: Overlap | None, run: Path) -> None:
    """Write the overlap to the run's `tables` folder, whose files the report shows."""
    path = run / "tables" / "overlap.json"
    if not (overlap and overlap.repeated):
        path.unlink(missing_ok=True)
        return
    table = {
        "title": "Overlap with the reference tasks",
        "note": f"{overlap} A prompt is the instruction and the first screen.",
        "columns": ["Tasks", "Repeat a reference prompt"],
        "rows": [[overlap.tasks, len(overlap.repeated)]],
    }
    write_atomically(path, json.dumps(table, indent=1))
