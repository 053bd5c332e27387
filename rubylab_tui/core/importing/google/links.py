"""Parses Google Sheets links. gspread's own parser misses /u/1/ links, published sheets and the tab's id."""

import re
from urllib.parse import parse_qs, urlsplit

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable

# /a/ names an organisation, and /u/ names one of the accounts that are signed in to the browser.
_PATH = re.compile(
    r"(?:/a/[^/]+)?(?:/u/\d+)?/spreadsheets(?:/u/\d+)?/d/(?P<published>e/)?(?P<key>[\w-]+)(?:/.*)?", re.ASCII
)
_DRIVE_PATH = re.compile(r"(?:/a/[^/]+)?(?:/u/\d+)?/(?:file(?:/u/\d+)?/d/(?P<key>[\w-]+)(?:/.*)?|open|uc)", re.ASCII)


@immutable(kw_only=True)
class Link:
    """The spreadsheet and the tab that a link points to."""

    key: str
    """The spreadsheet's id."""
    gid: int | None
    """The tab's id, if the link has one."""
    published: bool
    """Whether this is a "Publish to web" link, which the Sheets API cannot open."""
    is_drive_file: bool = False
    """Whether this is Drive's link to a file, which may be a Google sheet or a file that was uploaded."""

    def download(self, kind: str, gid: int | None) -> str:
        """Returns the address that serves a shared sheet as `csv` or `xlsx`, with no sign-in."""
        path = f"e/{self.key}/pub?output=" if self.published else f"{self.key}/export?format="
        tab = "" if gid is None else f"&gid={gid}"
        return f"https://docs.google.com/spreadsheets/d/{path}{kind}{tab}"


def parse_link(location: str) -> Link:
    """Parses an address that was copied from the browser. Raises `RubyLabError` unless it is a Google sheet's."""
    match = None
    gids = []
    if re.match(r"(https?://)?drive\.google\.com/", location):
        return _drive_link(location)
    if re.match(r"(https?://)?docs\.google\.com/", location):
        url = urlsplit(location if location.startswith("http") else f"https://{location}")
        match = _PATH.fullmatch(url.path)
        # The fragment follows the tab that is open, while the query keeps the tab that the page was loaded on.
        gids = parse_qs(url.fragment).get("gid", []) + parse_qs(url.query).get("gid", [])
    if not match or (gids and not re.fullmatch("[0-9]{1,12}", gids[0])):
        fix = "Copy the address of the open sheet, which starts with https://docs.google.com/spreadsheets/."
        raise RubyLabError("this is not a link to a Google sheet", fix=fix)
    return Link(key=match["key"], gid=int(gids[0]) if gids else None, published=bool(match["published"]))


def _drive_link(location: str) -> Link:
    url = urlsplit(location if location.startswith("http") else f"https://{location}")
    match = _DRIVE_PATH.fullmatch(url.path)
    key = (match["key"] or parse_qs(url.query).get("id", [""])[0]) if match else ""
    if not re.fullmatch(r"[\w-]+", key, re.ASCII):
        fix = "Right-click the file in Drive, and choose Share > Copy link."
        raise RubyLabError("this is not a link to a file in Google Drive", fix=fix)
    return Link(key=key, gid=None, published=False, is_drive_file=True)
