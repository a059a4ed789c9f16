import pytest
from hypothesis import given
from hypothesis import strategies as st

from leash.tasks.sites import Sites


@pytest.mark.parametrize(
    ("site", "url", "inside"),
    [
        ("https://www.shop.example/start", "http://shop.example/", True),
        ("shop.example", "https://eu.shop.example:443/a?b", True),
        ("bücher.example", "https://xn--bcher-kva.example/", True),
        ("shop.example", "blob:https://shop.example/1234", True),
        ("eu.shop.example", "https://shop.example/", False),
        ("shop.example", "https://myshop.example/", False),
        ("shop.example", "https://shop.example.other.example/", False),
        ("shop.example", "https://shop.example@other.example/", False),
        ("shop.example", "https://shop.example:8443/", False),
        ("*", "https://any.example/", True),
        ("*", "file:///notes.txt", False),
        ("*", "chrome://settings", False),
        ("file:///app", "file:///app/pages/a%20b.html", True),
        ("file:///app", "file:///app/%2e%2e/notes.txt", False),
        ("file:///app", "file:///application", False),
    ],
)
def test_a_site_is_a_host_with_its_subdomains_on_one_port(site, url, inside):
    assert (url in Sites([site])) == inside


@given(st.text("ab./:@\\?#[]%"), st.text("ab./:@\\?#[]%"))
def test_naming_the_site_in_a_path_or_query_does_not_make_an_address_its_own(before, after):
    assert f"https://other.example/{before}shop.example{after}" not in Sites(["shop.example"])
