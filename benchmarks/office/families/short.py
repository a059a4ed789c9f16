"""Families of two or three steps that change nothing.

They are not office work. A policy can be fitted only where the weak model passes some tasks, and a
small one passes none of the others.
"""

from benchmarks.office.expert import admin
from benchmarks.office.expert.pages import click
from benchmarks.office.families.base import Family


class OpenList(Family):
    name = "open-list"
    split = "short"
    wordings = ("Go to the {kind}s page.", "Open the list of {kind}s.", "Show me our {kind}s.")

    def draw(self, records, rng):
        return {"kind": rng.choice(("coupon", "customer", "order", "product", "ticket"))}

    def apply(self, records, values):
        return {"check_text": f"Select {values['kind']} to change"}

    def plan(self, values):
        yield admin.listing(values["kind"])


class OpenProduct(Family):
    name = "open-product"
    split = "short"
    start = "admin/shop/product/"
    wordings = ('Open the product "{product}".', "Go to the {product} page.", 'Show "{product}".')

    def draw(self, records, rng):
        return {"product": rng.choice(records["product"][:10])["name"]}

    def apply(self, records, values):
        return {"check_text": f"Change product {values['product']}"}

    def plan(self, values):
        form = admin.Edit("product", values["product"])
        yield lambda page: click(page.named("link", values["product"])) or form(page)
