"""Where the two applications are served."""

from django.urls import include, path

from benchmarks.office.apps.admin import site

urlpatterns = [
    path("admin/", site.urls),
    path("cms/", include("wagtail.admin.urls")),
    path("site/", include("wagtail.urls")),
]
