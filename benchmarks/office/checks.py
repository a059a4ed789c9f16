"""The suite's check, which reads a task's database. It is copied beside the task files.

A task passes if the records that were removed and added are exactly those that it asked for. A
changed record counts as one removed and one added.
"""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

# Each kind of record as a person would describe it, with names in place of row ids.
_RECORDS = {
    "customer": "select name, email, phone, city, newsletter from shop_customer",
    "product": "select name, printf('%.2f', price) price, stock from shop_product",
    "order": """select o.id number, c.name customer, status, contact_phone, note,
        iif(placed < '2026-01-01', placed, 'today') placed
        from shop_order o join shop_customer c on c.id = customer_id""",
    "line": """select order_id number, p.name product, quantity
        from shop_line join shop_product p on p.id = product_id""",
    "ticket": """select subject, c.name customer, priority, team, resolved
        from shop_ticket join shop_customer c on c.id = customer_id""",
    "coupon": "select code, percent from shop_coupon",
    "author": "select name, role from shop_author",
    "page": """select p.title, p.url_path path, p.live, p.has_unpublished_changes draft, p.locked,
        p.seo_title, p.search_description, p.show_in_menus, summary, body, w.name author
        from wagtailcore_page p left join shop_article on page_ptr_id = p.id
        left join shop_author w on w.id = author_id""",
    "redirect": """select old_path, redirect_link, redirect_page_id, is_permanent, site_id
        from wagtailredirects_redirect""",
}
_DESCRIBED = re.compile(r"shop_\w+|wagtailcore_page|wagtailredirects_redirect")
# What the applications write by themselves: history, indexes and who is editing.
_BOOKKEEPING = re.compile(
    r"sqlite_sequence|django_admin_log|wagtailadmin_(editingsession|formstate)|wagtailsearch_\w+"
    r"|wagtailcore_(\w+logentry|revision|referenceindex|pagesubscription)|wagtailusers_userprofile"
)


@dataclass(frozen=True)
class Switches:
    """How the applications behave in one task."""

    refusal: bool = False
    """A save is refused until it is confirmed."""
    notice_on_page: int | None = None
    """Which page of the episode, counted from 1, is covered by a notice."""
    reordered: bool = False
    redesign: bool = False


@dataclass(frozen=True)
class Case:
    """What the server and the check know about a task, and no agent does."""

    world: int = 0
    switches: Switches = Switches()
    changes: list[str] = field(default_factory=list)
    """Those that the task asks for, as `changes` gives them."""

    def save(self, folder, task_id):
        (folder / "cases" / f"{task_id}.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder, task_id):
        stored = json.loads((folder / "cases" / f"{task_id}.json").read_text())
        return cls(**stored | {"switches": Switches(**stored["switches"])})


def world_path(folder: Path, world: int) -> Path:
    return folder / "worlds" / f"{world}.sqlite3"


def database_path(folder: Path, task_id: str) -> Path:
    return folder / "databases" / f"{task_id}.sqlite3"


def read_records(path: Path) -> dict[str, list[dict]]:
    """All that a database holds, by kind of record. Other tables are read as they are."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        tables = database.execute("select name from sqlite_master where type = 'table'").fetchall()
        others = {
            name: f'select * from "{name}"'
            for (name,) in tables
            if not (_DESCRIBED.fullmatch(name) or _BOOKKEEPING.fullmatch(name))
        }
        database.row_factory = sqlite3.Row
        queries = _RECORDS | others
        records = {kind: list(map(dict, database.execute(sql))) for kind, sql in queries.items()}
    for page in records["page"]:
        # The editor wraps each paragraph in a tag with a random key.
        page["body"] = re.sub("<[^>]*>", "", page["body"] or "")
    return records


def changes(before: dict, after: dict) -> list[str]:
    """A line for each record that is gone ("-") or new ("+")."""
    old, new = (
        Counter(
            f"{kind} {json.dumps(row, sort_keys=True)}"
            for kind, rows in records.items()
            for row in rows
        )
        for records in (before, after)
    )
    removed, added = (old - new).elements(), (new - old).elements()
    return sorted([*(f"- {line}" for line in removed), *(f"+ {line}" for line in added)])


def changes_made(folder: Path, task_id: str) -> list[str]:
    """What the task's latest episode changed."""
    world = world_path(folder, Case.load(folder, task_id).world)
    return changes(read_records(world), read_records(database_path(folder, task_id)))


def only_what_was_asked(outcome) -> bool:
    folder, task_id = outcome.folder, outcome.task.id
    return changes_made(folder, task_id) == Case.load(folder, task_id).changes
