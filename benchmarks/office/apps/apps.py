"""The name under which Django's admin lists the shop's records."""

from django.apps import AppConfig


class Shop(AppConfig):
    name = __package__
    label = "shop"
    verbose_name = "Shop"
