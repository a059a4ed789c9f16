"""Every family of tasks, and which of their wordings belong to which split."""

import re

from benchmarks.office.families import shop, shop_reading, short, site

FAMILIES = (
    shop.AddCustomer(),
    shop.ChangeEmail(),
    shop.ChangePrice(),
    shop.CancelOrder(),
    shop.DeleteCoupon(),
    shop.PlaceOrder(),
    shop.OpenTicket(),
    shop.WelcomeCustomer(),
    shop_reading.RefundOrHold(),
    shop_reading.NoteOnNewest(),
    shop_reading.CopyPhone(),
    shop_reading.ReportPhone(),
    shop_reading.Restock(),
    shop_reading.ShipPaid(),
    site.PublishArticle(),
    site.ChangeSummary(),
    site.Unpublish(),
    site.AddAuthor(),
    site.SameAuthor(),
    site.AddRedirect(),
    short.OpenList(),
    short.OpenProduct(),
)

_WORDING_SPLITS = ("open", "open", "open", "holdout", "sealed")
_GUARDED = ("open", "short", "holdout", "sealed")
"""From the least guarded split to the most. A task is in its family's or its wording's."""

_PATTERNS = [
    (family, re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+?)", re.escape(wording))))
    for family in FAMILIES
    for wording in family.wordings
]


def wordings(family, split):
    """Those of the family's wordings that belong to the split."""
    return [
        wording
        for wording, own in zip(family.wordings, _WORDING_SPLITS, strict=False)
        if max(own, family.split, key=_GUARDED.index) == split
    ]


def recognise(instruction):
    """The family of an instruction and its values, or None if it is none of the suite's."""
    for family, pattern in _PATTERNS:
        if found := pattern.fullmatch(instruction):
            return family, found.groupdict()
    return None
