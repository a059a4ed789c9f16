"""The queue of tasks that a strategy has still to play."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from leash import events
from leash._util.text import printable
from leash.errors import LeashError
from leash.runs import EpisodeLog
from leash.tasks import Task
from leash.tasks.checks import ALREADY_DONE

BREAKS_IN_A_ROW = 5


class TaskQueue:
    """Hands out unfinished tasks, and stops on an error or when several in a row break alike."""

    def __init__(
        self, tasks: Sequence[Task], records: Mapping[str, EpisodeLog], *, retry: bool
    ) -> None:
        _check_tasks(tasks, records)
        self._tried, self._retry = set(records), retry
        done = {task_id for task_id, r in records.items() if r.ended or self.unsafe_to_retry(r)}
        pending = (task for task in tasks if task.id not in done)
        # Tasks that broke before go last, so that ones that always break cannot block a resume.
        self._waiting = deque(sorted(pending, key=lambda task: task.id in records))
        self._running: set[str] = set()
        self._running_at_fault: set[str] = set()
        self._fault: str | None = None
        self._streak = 0
        self.error: Exception | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Task]:
        return iter(self._waiting)

    def unsafe_to_retry(self, record: EpisodeLog) -> bool:
        """Whether to leave a broken episode alone, since doing it again could repeat an action.

        A `prepare` command makes no difference. It may only sign in or copy a file, and one that
        restores a database does not recall the mail that was sent.
        """
        return record.acted_before_error and not self._retry

    def take(self) -> Task | None:
        if self.error or not self._waiting:
            return None
        task = self._waiting.popleft()
        self._running.add(task.id)
        return task

    def stop(self, error: Exception) -> None:
        """Hand out no more tasks. Running episodes go on, since they are partly paid for."""
        self.error = self.error or error

    def report(self, task: Task, outcome: events.Ended | events.Broke) -> None:
        self._running.remove(task.id)
        if isinstance(outcome, events.Ended):
            self._fault = None
            return
        # A task that is already done costs nothing, and says nothing about the tasks after it.
        if task.id in self._tried or outcome.error == ALREADY_DONE:
            return
        # Ignore words with digits: ids, times and amounts differ between cases of one fault.
        fault = re.sub(r"\S*\d\S*", "", outcome.error[:500])
        if fault != self._fault:
            # One crash breaks every running episode, so only those begun after it count.
            self._fault, self._streak, self._running_at_fault = fault, 0, set(self._running)
        self._streak += task.id not in self._running_at_fault
        if self._streak >= BREAKS_IN_A_ROW and self._waiting:
            self.stop(
                LeashError(
                    f"Stopped, because {self._streak} episodes in a row broke the same way: "
                    f"{printable(outcome.error)} Once that is mended, run the same command again."
                )
            )


def _check_tasks(tasks: Sequence[Task], records: Mapping[str, EpisodeLog]) -> None:
    seen = set()
    for task in tasks:
        if task.id in seen:
            raise LeashError(f"Two tasks have the id {task.id!r}. Give each its own.")
        seen.add(task.id)
        if (record := records.get(task.id)) and record.ended and not task.same_as(record.task):
            raise LeashError(
                f"The task {task.id!r} has changed since this run finished it. "
                "Restore it, give it a new id, or give another --out."
            )
