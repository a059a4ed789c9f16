"""The made-up words that fill the applications and the tasks."""

from itertools import product

STATUSES = ("New", "Paid", "On hold", "Shipped", "Cancelled", "Refunded")
PRIORITIES = ("Low", "Normal", "High", "Urgent")
TEAMS = ("Billing", "Delivery", "Returns", "Workshop")
SECTIONS = ("News", "Guides", "Events")
ROLES = ("Editor", "Reporter", "Photographer", "Columnist", "Translator")
CITIES = ("Bergen", "Cork", "Ghent", "Graz", "Lyon", "Porto", "Tartu", "Turin", "Utrecht", "Malmo")


def _pairs(firsts, seconds, between=" "):
    """Every first with every second. No result is part of another, so a search finds one."""
    return tuple(map(between.join, product(firsts.split(), seconds.split())))


NAMES = _pairs(
    "Alma Bruno Carla Dario Edith Felix Greta Hugo Irene Jonas Katja Lucas Mirka Nils Olga Pavel",
    "Adler Brandt Costa Duval Engel Falk Giraud Horvat Ivanov Jensen Kovacs Lindt Moreau Novak",
)
PRODUCTS = _pairs("Birch Copper Linen Marble Slate Walnut", "Bowl Clock Lamp Shelf Stool Tray Vase")
COUPONS = _pairs("SPRING SUMMER AUTUMN WINTER FRIEND STAFF", "26A 26B 26C 27A 27B 27C", "")
SUBJECTS = _pairs(
    "Late Damaged Missing Wrong Duplicate Unpaid", "parcel invoice refund voucher receipt label"
)
TITLES = _pairs(
    "Choosing Cleaning Mending Oiling Packing Restoring Storing Sanding",
    "chairs mirrors rugs tables cabinets benches frames baskets",
)
SENTENCES = tuple(
    f"{opening} {ending}"
    for opening, ending in product(
        ("A short guide for", "Practical advice for", "Ten tips for", "First steps for"),
        ("new owners", "small flats", "busy weeks", "damp cellars", "tight budgets"),
    )
)
NOTES = ("Leave at the door", "Call before delivery", "Gift wrap", "No invoice in the parcel")
REASONS = ("Ordered twice", "Out of stock", "Address unknown", "Payment bounced")

CONFIRMATION = "I confirm this change"
DISMISS = "Got it"

REDESIGNED = {
    "Customers": "Clients",
    "Orders": "Sales",
    "Products": "Catalogue",
    "Tickets": "Cases",
    "Coupons": "Discounts",
    "Save": "Apply changes",
    "Email": "Mail address",
    "Phone": "Telephone",
    "Status": "Stage",
    "Stock": "Units in store",
    "Priority": "Urgency",
    "Summary": "Teaser",
    "Publish": "Put online",
    "Snippets": "Library",
}
"""Each label that the redesign changes, and what it becomes."""


def email(name):
    return f"{name.lower().replace(' ', '.')}@example.org"


def phone(rng):
    return f"555-{rng.randrange(10_000):04}"


def price(rng):
    return f"{rng.randint(8, 90)}.{rng.choice(('25', '49', '75', '95'))}"
