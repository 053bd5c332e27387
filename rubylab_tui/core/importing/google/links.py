"""What a Google Sheets link names. gspread's own parser misses /u/1/ links, published ones and the tab."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from rubylab_tui.core.domain.errors import RubyLabError

_PATH = re.compile(r"(?:/a/[^/]+)?(?:/u/\d+)?/spreadsheets(?:/u/\d+)?/d/(e/)?([\w-]+)(?:/.*)?", re.ASCII)


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    key: str
    gid: int | None
    published: bool

    def download(self, kind: str, gid: int | None) -> str:
        """The address that serves a shared sheet as `csv` or `xlsx`, with no sign-in."""
        path = f"e/{self.key}/pub?output=" if self.published else f"{self.key}/export?format="
        return f"https://docs.google.com/spreadsheets/d/{path}{kind}" + ("" if gid is None else f"&gid={gid}")


def parse_link(location: str) -> Link:
    found, gids = None, []
    if re.match(r"(https?://)?docs\.google\.com/", location):
        url = urlsplit(location if "://" in location[:8] else f"https://{location}")
        found = _PATH.fullmatch(url.path)
        # The fragment follows the tab that is open; the query is the one that the page was loaded on.
        gids = parse_qs(url.fragment).get("gid", []) + parse_qs(url.query).get("gid", [])
    if not found or (gids and not re.fullmatch("[0-9]{1,12}", gids[0])):
        fix = "Copy the address of the open sheet, which starts with https://docs.google.com/spreadsheets/."
        raise RubyLabError("this is not a link to a Google sheet", fix=fix)
    return Link(key=found[2], gid=int(gids[0]) if gids else None, published=bool(found[1]))
