"""What a shortcut is: its keys, where it applies, and how early the footer shows it."""

import enum

from rubylab_tui.core.domain.immutable import immutable

# What each key sends under a Russian layout, so that shortcuts work without switching the layout.
_RUSSIAN = dict(zip("qwertyuiopasdfghjklzxcvbnm", "йцукенгшщзфывапролдячсмить", strict=True))
_RUSSIAN |= {latin.upper(): russian.upper() for latin, russian in _RUSSIAN.items()} | {"/": ".", "?": ","}
_TEXTUAL_NAMES = {"/": "slash", "?": "question_mark", ".": "full_stop", ",": "comma", "esc": "escape"}


class Scope(enum.StrEnum):
    """A group of shortcuts that apply in the same place. The value is its heading in the help and the manual."""

    EVERYWHERE = "Everywhere"
    LISTS = "Lists"
    MOVING = "Moving"
    AGENTS = "Agents"
    SUITES = "Suites"
    SUITE = "A suite"
    RUNS = "A suite or a run"
    RUN = "A run"
    LABELLING = "Labelling outputs"
    INSIGHTS = "A run's insights"
    WORKBENCH = "The workbench"
    PINNED = "The workbench's pinned cases"
    COMPARE = "Comparing two runs"
    EXPERIMENT = "An experiment"
    CASE = "One case across runs"
    REVIEW = "Reviewing a judge's verdicts"
    SAMPLE = "Labelling a random sample"
    RUBRIC = "A rubric"
    TRACE = "A trace"
    UNPACKED = "Unpacked runs"
    ENVIRONMENTS = "Environments"
    SLICE_PLAN = "The plan of a slice"
    DOCTOR = "Doctor"
    USAGE = "Usage"
    PRUNE = "Disk space"
    PAGER = "Long text"
    PROMPT = "A run's prompt"
    VERSIONS = "Prompt versions"
    ADOPTED = "After adopting a run"
    SEARCHES = "The list of searches"
    SEARCH = "A search for a better prompt"
    HELD_OUT = "A search's held-out cases"
    FORMS = "Forms"
    AGENT_FORM = "The agent form"
    COLUMNS = "Drafting a schema from a table"
    CHECKS = "The case form and the suite form"
    CHECK_LIST = "A form's list of checks"
    SNIPPETS = "An agent's file"
    IMPORT = "Importing"
    TRACE_IMPORT = "Importing traces"
    SIGN_IN = "Signing in to Google"
    RUN_FORM = "Running with options"
    SEARCH_FORM = "Starting a search"
    TRY = "Trying a message"


class Rank(enum.IntEnum):
    """How early the footer shows a shortcut. Shortcuts of one rank keep the order of the table."""

    HELP = enum.auto()
    URGENT = enum.auto()
    """It applies only now and then, and is then the likely next step, such as resuming a stopped run."""
    MAIN = enum.auto()
    USEFUL = enum.auto()
    RARE = enum.auto()


@immutable
class Shortcut:
    """An action and the keys that run it."""

    keys: str
    """One or more alternatives, separated by spaces."""
    action: str
    help: str
    label: str = ""
    """The name in the footer. A shortcut without one appears only in the help and the palette."""
    rank: Rank = Rank.MAIN

    @property
    def shown(self) -> str:
        """The key that the footer and the palette show."""
        return self.keys.split()[0]

    @property
    def names(self) -> str:
        """The keys as a Textual binding names them, including what they send under a Russian layout."""
        names = []
        for key in self.keys.split():
            modifier, plus, base = key.rpartition("+")
            names.append(modifier + plus + _textual_name(base))
            if base in _RUSSIAN:
                names.append(modifier + plus + _textual_name(_RUSSIAN[base]))
        return ",".join(names)


def _textual_name(key: str) -> str:
    if key in _TEXTUAL_NAMES:
        return _TEXTUAL_NAMES[key]
    # A letter keeps its case, since "d" and "D" are different shortcuts. "F1" is "f1".
    return key if len(key) == 1 else key.lower()
