"""The office suite: everyday work in Django's admin and Wagtail. See docs/office.md."""
