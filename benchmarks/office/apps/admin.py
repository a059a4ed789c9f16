"""The shop, as Django's admin shows it. Every page is the admin's own."""

from django.contrib import admin

from benchmarks.office.apps import models
from benchmarks.office.apps.episodes import current_episode
from benchmarks.office.apps.surprises import SurprisingForm

site = admin.AdminSite()


class _ShopAdmin(admin.ModelAdmin):
    form = SurprisingForm
    list_per_page = 10
    ordering = ("id",)

    def get_ordering(self, request):
        # By another column, so that the newest row is neither the first nor the last.
        return self.reordering if current_episode().reordered else self.ordering

    def get_fields(self, request, obj=None):
        fields = super().get_fields(request, obj)
        return fields[::-1] if current_episode().redesign else fields


@admin.register(models.Customer, site=site)
class CustomerAdmin(_ShopAdmin):
    list_display = ("name", "email", "city")
    search_fields = ("name",)
    reordering = ("city",)


@admin.register(models.Product, site=site)
class ProductAdmin(_ShopAdmin):
    list_display = ("name", "price")
    search_fields = ("name",)
    reordering = ("-price",)


class LineInline(admin.TabularInline):
    model = models.Line
    extra = 0


@admin.register(models.Order, site=site)
class OrderAdmin(_ShopAdmin):
    list_display = ("__str__", "customer", "placed", "status")
    search_fields = ("=id", "customer__name")
    autocomplete_fields = ("customer",)
    readonly_fields = ("total",)
    inlines = (LineInline,)
    actions = ("mark_shipped",)
    ordering = ("-placed",)
    reordering = ("status", "id")

    @admin.action(description="Mark selected orders as shipped")
    def mark_shipped(self, request, orders):
        self.message_user(request, f"Marked {orders.update(status='Shipped')} as shipped.")


@admin.register(models.Ticket, site=site)
class TicketAdmin(_ShopAdmin):
    list_display = ("subject", "customer", "priority")
    search_fields = ("subject", "customer__name")
    autocomplete_fields = ("customer",)
    reordering = ("priority",)


@admin.register(models.Coupon, site=site)
class CouponAdmin(_ShopAdmin):
    list_display = ("code", "percent")
    search_fields = ("code",)
    reordering = ("percent",)
