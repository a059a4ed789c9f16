"""The records of the shop and of the web site."""

from django.db import models
from wagtail.fields import RichTextField
from wagtail.models import Page
from wagtail.snippets.models import register_snippet

from benchmarks.office import vocabulary
from benchmarks.office.apps.surprises import ConfirmationPanel, SurprisingPageForm


def _choice(options, **more):
    return models.CharField(max_length=40, choices=[(one, one) for one in options], **more)


class Customer(models.Model):
    name = models.CharField(max_length=80)
    email = models.EmailField()
    phone = models.CharField(max_length=20, blank=True)
    city = models.CharField(max_length=40, blank=True)
    newsletter = models.BooleanField(default=False)

    def __str__(self):
        return self.name


class Product(models.Model):
    name = models.CharField(max_length=80)
    price = models.DecimalField(max_digits=7, decimal_places=2)
    stock = models.PositiveIntegerField()

    def __str__(self):
        return self.name


class Order(models.Model):
    id = models.AutoField("number", primary_key=True)
    customer = models.ForeignKey(Customer, models.CASCADE)
    placed = models.DateField(auto_now_add=True)
    status = _choice(vocabulary.STATUSES, default="New")
    contact_phone = models.CharField(max_length=20, blank=True)
    note = models.CharField(max_length=200, blank=True)

    def __str__(self):
        return f"Order {self.id}"

    def total(self):
        lines = self.line_set.select_related("product") if self.id else ()
        return sum(line.quantity * line.product.price for line in lines)


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveIntegerField()

    def __str__(self):
        return str(self.product)


class Ticket(models.Model):
    subject = models.CharField(max_length=120)
    customer = models.ForeignKey(Customer, models.CASCADE)
    priority = _choice(vocabulary.PRIORITIES, default="Normal")
    team = _choice(vocabulary.TEAMS, blank=True)
    resolved = models.BooleanField(default=False)

    def __str__(self):
        return self.subject


class Coupon(models.Model):
    code = models.CharField(max_length=20, unique=True)
    percent = models.PositiveIntegerField()

    def __str__(self):
        return self.code


@register_snippet
class Author(models.Model):
    name = models.CharField(max_length=80)
    role = models.CharField(max_length=80)

    class Meta:
        ordering = ("name",)

    def __str__(self):
        return self.name


class Section(Page):
    subpage_types = ("Article",)
    parent_page_types = ("wagtailcore.Page",)
    preview_modes = ()


class Article(Page):
    summary = models.CharField(max_length=200, blank=True)
    author = models.ForeignKey(Author, models.SET_NULL, null=True, blank=True)
    body = RichTextField(blank=True)

    content_panels = (*Page.content_panels, "summary", "author", "body", ConfirmationPanel())
    base_form_class = SurprisingPageForm
    subpage_types = ()
    parent_page_types = ("Section",)
    preview_modes = ()
