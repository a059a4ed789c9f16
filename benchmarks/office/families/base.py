"""What a family of tasks is made of."""


class Family:
    """One kind of task. Its values are texts, which fill the braces in its wordings."""

    name: str
    start = "admin/"
    wordings: tuple[str, ...]
    """Three for everyday use, then the development hold-out's, then the sealed one."""
    split = "open"
    """Or "holdout" or "sealed", for a family that is kept back whole."""
    reads_page = False
    """Whether one of its steps depends on what the page says."""

    def draw(self, records, rng):
        """The values of one task that can be done in these records."""
        raise NotImplementedError

    def apply(self, records, values):
        """Change the records as the task asks. Returns its further checks, if it has any."""
        raise NotImplementedError

    def plan(self, values):
        """The expert's goals, in order. Each is sent back what it found. Returns the answer."""
        raise NotImplementedError


def where(rows, **fields):
    return [row for row in rows if fields.items() <= row.items()]


def one(rows, **fields):
    [row] = where(rows, **fields)
    return row


def unused(candidates, rows, key, rng):
    """A value that no row has yet."""
    taken = {row[key] for row in rows}
    return rng.choice([candidate for candidate in candidates if candidate not in taken])
