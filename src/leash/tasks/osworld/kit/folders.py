"""Result folders, in the layout that OSWorld's own tools read."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TaskFolder:
    """The folder of one task's trajectory, screenshots and score."""

    path: Path

    @classmethod
    def of(cls, results: Path, model: str, domain: str, task_id: str) -> "TaskFolder":
        for name in (model, domain, task_id):  # The folder gets cleared, so it must be this one.
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise ValueError(f"{name!r} cannot name a folder")
        return cls(results / "pyautogui" / "screenshot" / model / domain / task_id)

    @property
    def score(self) -> float | None:
        """The task's score, or None if it has no valid one and must be run again."""
        try:
            score = float((self.path / "result.txt").read_text())
        except (FileNotFoundError, ValueError):
            return None
        return score if 0 <= score <= 1 and not self.crashed else None

    @property
    def crashed(self) -> bool:
        """Whether the trajectory has an error line, after which some runners still write a 0."""
        trajectory = self.path / "traj.jsonl"
        lines = trajectory.read_bytes().splitlines() if trajectory.exists() else []
        return any(line.startswith(b'{"Error"') for line in lines)

    def clear(self) -> None:
        if self.path.exists():
            shutil.rmtree(self.path)
        self.path.mkdir(parents=True)

    def add_step(self, number: int, screenshot: bytes, **fields: Any) -> None:
        stamp = datetime.now().strftime("%Y%m%d@%H%M%S%f")
        name = f"step_{number}_{stamp}.png"
        (self.path / name).write_bytes(screenshot)
        self._append(step_num=number, action_timestamp=stamp, **fields, screenshot_file=name)

    def add_error(self, message: str) -> None:
        self._append(Error=message)

    def finish(self, score: float) -> None:
        if self.crashed:  # The server's verdict outranks a crash that came after it.
            self.clear()
        self.path.mkdir(parents=True, exist_ok=True)
        temporary = self.path / "result.tmp"
        temporary.write_text(f"{score}\n")
        temporary.replace(self.path / "result.txt")

    def _append(self, **line: Any) -> None:
        with (self.path / "traj.jsonl").open("a") as trajectory:
            trajectory.write(json.dumps(line) + "\n")


def summarise(folders: Sequence[TaskFolder]) -> dict[str, float | None]:
    """Counts and two mean scores.

    The mean over scored tasks flatters a partial run, and the mean over all counts crashes as
    failures.
    """
    scores = [score for folder in folders if (score := folder.score) is not None]
    errors = sum(folder.crashed for folder in folders)
    return {
        "tasks": len(folders),
        "scored": len(scores),
        "errors": errors,
        "not_run": len(folders) - len(scores) - errors,
        "mean_over_scored": sum(scores) / len(scores) if scores else None,
        "mean_over_all": sum(scores) / len(folders) if folders else None,
    }
