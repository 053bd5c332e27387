"""The places in the app where `screen_actions` tries every shortcut, and the steps that lead to each.

A step is a key, `=text` to type, `@name` to move the cursor to a row, `*` to mark every row, `#id` to focus a widget,
or `wait` to wait for the live runs.
"""

from typing import NamedTuple

from rubylab_tui.keys import Scope


class Place(NamedTuple):
    name: str
    steps: str
    only: str = ""
    """The keys to try, if not all of the screen's shortcuts."""
    is_live: bool = False
    """Whether a run or a search goes on while the shortcuts are tried."""


_SUITE = "@bot enter @smoke enter"
_CASES = f"{_SUITE} #cases"
_RUN = f"{_SUITE} @2 enter"
_EXPERIMENT = f"{_SUITE} @experiment E"
_JUDGED = "@reviewer enter enter r wait J"
_SEARCH = f"{_SUITE} O =MODEL ctrl+s right enter"
_LIST_KEYS = "down end s s / f f n y w T"

PLACES = (
    Place("agents", "@bot"),
    Place("usage", "U"),
    Place("suites", "@bot enter @smoke"),
    Place("suite, runs", f"{_SUITE} @2"),
    Place("suite, cases", _CASES),
    Place("suite, cases sorted", f"{_CASES} s", "s / space enter"),
    Place("suite, all cases marked", f"{_CASES} *", "down space / y w r o"),
    Place("suite, all runs marked", f"{_SUITE} *", "down space / y m h"),
    Place("run", _RUN),
    Place("run, sorted", f"{_RUN} s", "f f s / space"),
    Place("run, all results marked", f"{_RUN} *", "down space y w r e A / f"),
    Place("trace", f"{_RUN} T"),
    Place("long text", f"{_RUN} T o"),
    Place("case history", f"{_RUN} L"),
    Place("compare", f"{_RUN} d"),
    Place("insights", f"{_RUN} W"),
    Place("results of an insight", f"{_RUN} W enter", _LIST_KEYS),
    Place("experiment", _EXPERIMENT, "f f f f f"),
    Place("experiment, ranking", _EXPERIMENT),
    Place("experiment, grid", f"{_EXPERIMENT} tab", "down end / y enter T"),
    Place("workbench", f"{_RUN} e"),
    Place("workbench, pinned cases", f"{_RUN} e tab", "space a enter"),
    Place("run form", f"{_RUN} o"),
    Place("experiment form", f"{_RUN} b =max_tokens=500,600", "ctrl+s"),
    Place("a run's prompt", f"{_SUITE} @1 p"),
    Place("after adopting", f"{_SUITE} @1 p a", "r u"),
    Place("versions", "@bot V"),
    Place("case form", f"{_CASES} e"),
    Place("suite form", "@bot enter @smoke e"),
    Place("agent form", "@bot e"),
    Place("agent file", "@bot e f5"),
    Place("try a message", "@bot t =hello enter"),
    Place("import", "@bot i =TABLE enter"),
    Place("import of traces", "@bot i =traces.json enter"),
    Place("schema from a table", "@bot e f3 =TABLE enter"),
    Place("a form's checks", f"{_CASES} e f2 =equals enter #value =x ctrl+s #checks", "enter a D"),
    Place("doctor", "O"),
    Place("disk space", "U p"),
    Place("plan of a slice", "E a =shop #url =sqlite:///shop.sqlite ctrl+s", "down n y ctrl+s"),
    Place("environments", "E"),
    Place("unpacked runs", "K i =colleague.rubylab enter"),
    Place("rubric", f"{_SUITE} K a =Polite ctrl+s"),
    Place("review", _JUDGED),
    Place("sample", f"{_JUDGED} L"),
    Place("labelling", "@bot enter @unlabelled enter r wait l"),
    Place("live run", f"{_SUITE} r confirm", f"{_LIST_KEYS} U x S", is_live=True),
    Place("suite with a live run", f"{_SUITE} r confirm escape", "down end s / tab x", is_live=True),
    Place("search form", f"{_SUITE} O =MODEL"),
    Place("search", _SEARCH, is_live=True),
    Place("searches", f"{_SUITE} F"),
)

NEVER_PRESSED = {
    "app.quit": "it ends the app",
    "edit_outside": "it starts the user's editor",
    "sign_in": "it goes to Google",
    "withdraw_trust": "it changes the user's own settings",
}
"""The reason for leaving out each of these actions."""

SCOPES_OF_WIDGETS = (Scope.MOVING,)
"""The shortcuts that a focused list has, beside those of its screen."""
