"""Sites, which are the hosts or local folders that a task may visit."""

import ipaddress
import os.path
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import SplitResult, unquote, urlsplit

ANYWHERE = "*"
_WEB = ("http", "https")


@dataclass(frozen=True)
class WebSite:
    """A host and its subdomains, on one port. A port of None stands for both 80 and 443."""

    host: str
    port: int | None

    def contains(self, other: "Site") -> bool:
        return (
            isinstance(other, WebSite)
            and other.port == self.port
            and f".{other.host}".endswith(f".{self.host}")
        )


@dataclass(frozen=True)
class LocalSite:
    """One file, or a folder and all below it."""

    path: PurePosixPath

    def contains(self, other: "Site") -> bool:
        return isinstance(other, LocalSite) and other.path.is_relative_to(self.path)


Site = WebSite | LocalSite


class Sites:
    """A set of sites, which `url in sites` tests an address against."""

    def __init__(self, sites: Iterable[str]) -> None:
        names = set(sites)
        self._anywhere = ANYWHERE in names
        self._sites = [parse_site(name) for name in names - {ANYWHERE}]

    def __contains__(self, url: str) -> bool:
        """Whether an address, as the browser spells it, lies within these sites."""
        try:
            site = _site_of(urlsplit(url.removeprefix("blob:")))
        except ValueError:
            return False
        if self._anywhere and isinstance(site, WebSite):
            return True
        return any(own.contains(site) for own in self._sites)


def full_url(text: str) -> str:
    """Add the scheme to an address as typed into a browser's bar. Raises `ValueError`."""
    url = text.strip()
    if not re.match(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", url, re.IGNORECASE):
        host = urlsplit(f"//{url}").hostname or ""
        local = is_loopback(host) or host.endswith(".localhost")
        url = f"{'http' if local else 'https'}://{url}"
    parts = urlsplit(url)
    if parts.password is not None:
        raise ValueError("an address with a password would put it in the log. Use a saved login.")
    try:
        _site_of(parts)
    except ValueError as error:
        raise ValueError(
            f"{text!r:.80} is not an address such as https://example.com or file:///folder/a.html."
        ) from error
    return url


def parse_site(text: str) -> Site:
    site = _site_of(urlsplit(full_url(text.strip().removeprefix("*."))))
    # Sites move between example.com and www.example.com as they please.
    if isinstance(site, WebSite) and site.host.count(".") > 1:
        return WebSite(site.host.removeprefix("www."), site.port)
    return site


def _site_of(url: SplitResult) -> Site:
    if url.scheme == "file" and url.path.startswith("/") and not url.netloc:
        return LocalSite(PurePosixPath(os.path.normpath(unquote(url.path))))
    host = (url.hostname or "").rstrip(".").encode("idna").decode()
    if url.scheme not in _WEB or "\\" in url.netloc or not re.fullmatch(r"\w[\w.-]*|[\w:.]+", host):
        raise ValueError("neither a web site nor a file")
    return WebSite(host, None if url.port in (80, 443) else url.port)


def is_loopback(host: str | None) -> bool:
    """Whether a host name or address refers to this machine."""
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
