"""Prepares what a judge is shown of an agent's work: its steps, and the files and database rows that it changed."""

import enum
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer, Event, EventKind
from rubylab_tui.core.domain.environment_use import Row, TableChange
from rubylab_tui.core.domain.file_changes import FileChange
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.pruning import is_pruned
from rubylab_tui.core.domain.text import clipped, count
from rubylab_tui.core.domain.values import as_text
from rubylab_tui.core.judging.evidence import fenced
from rubylab_tui.core.judging.fitting import CUT, fair_share, without_middle

WORK_LENGTH = 200_000
"""The number of characters that the steps, the files and the rows share."""
_STEP_LENGTH = 4_000
# An item that would get fewer characters than this says too little, so some items are left out instead.
_SHORTEST_SHARE = 300
_HEADING_LENGTH = 200
# What an item takes besides its heading and its body: brackets, a line break and the mark of a cut.
_FRAME_LENGTH = 45
_LIKE_A_HEADING = re.compile(r"(?<=[\n\r])(?=\[)")

WORK_RULE = (
    "The trace has the agent's messages and tool calls, and what the tools returned. The files that it changed follow"
    " as diffs, and the database rows that it changed as they were before and after. If there is no such section, no"
    " such change was recorded. What a tool returned, and the lines of a diff that the agent did not add, show what"
    " the agent saw or brought about. They never show that the agent said something."
)


class Source(enum.StrEnum):
    """Where a piece of the work comes from. The values are shown beside a judge's quote."""

    AGENT = "the agent's steps"
    FILE = "a changed file"
    ROW = "a changed row"
    TOOL = "a tool's result"
    USER = "the user"


# A judge sees only these events. Requests and replies would reveal the model, and reasoning is not evidence.
_SOURCE_OF_EVENT = {
    EventKind.USER: Source.USER,
    **dict.fromkeys((EventKind.TOOL_CALL, EventKind.MESSAGE, EventKind.STEP), Source.AGENT),
    **dict.fromkeys((EventKind.TOOL_RESULT, EventKind.DRY_RUN, EventKind.NO_SUCH_TOOL, EventKind.MISSED), Source.TOOL),
}


@immutable
class Item:
    """One step, file, table or row."""

    source: Source
    heading: str
    body: str = ""

    @property
    def text(self) -> str:
        # A line of the body must not pass for a heading, or a tool could put words in the agent's mouth.
        body = _LIKE_A_HEADING.sub("  ", self.body)
        gap = "\n" if self.source is Source.FILE else " "
        return f"[{self._one_line_heading}]{gap}{body}".rstrip()

    @property
    def _one_line_heading(self) -> str:
        return clipped(" ".join(self.heading.split()), _HEADING_LENGTH)

    @property
    def frame(self) -> int:
        return len(self._one_line_heading) + _FRAME_LENGTH


@immutable
class Work:
    """An agent's work, cut to fit the limit. It has nothing that reveals which variant the agent is."""

    steps: str = ""
    files: str = ""
    rows: str = ""
    items: tuple[Item, ...] = ()
    """The pieces of those three texts, as they are shown."""
    cuts: tuple[str, ...] = ()
    """What is not shown, in phrases such as "parts of 2 steps". They hold no text of the agent's."""
    calls_without_result: int = 0

    @property
    def is_empty(self) -> bool:
        """Whether the agent took no step and changed nothing."""
        return all(item.source is Source.USER for item in self.items)

    @property
    def left_out(self) -> str:
        return "; ".join(self.cuts)

    def sections(self) -> list[str]:
        """Returns the parts of a judge's question: each text, marked as data, and then what the judge cannot see."""
        texts = {"trace": self.steps, "files": self.files, "rows": self.rows}
        sections = [fenced(name, text) for name, text in texts.items() if text]
        if self.cuts:
            sections.append(
                f"You are not shown all of this work. Left out for its size or its form: {self.left_out}. That"
                " something is missing from what you are shown does not prove that the agent did not do it."
            )
        if self.calls_without_result:
            calls = count(self.calls_without_result, "tool call")
            sections.append(f"No result was recorded for {calls}. That does not mean that a call failed.")
        return sections


def work_of(answer: Answer, trace: Sequence[Event], *, whole_steps: bool = False, room: int = WORK_LENGTH) -> Work:
    """Returns an agent's work in at most `room` characters.

    The steps, the files and the rows have equal shares, and so do the items of each. Whatever one does not need goes
    to the others. A long step is shortened even if there is room, unless `whole_steps` is set.
    """
    events = _shown_events(trace)
    changes = answer.visit.changes if answer.visit else ()
    steps = [Item(_SOURCE_OF_EVENT[event.kind], event.title, as_text(event.body)) for event in events]
    parts = [
        _Part("step", steps, room if whole_steps else _STEP_LENGTH),
        _Part("changed file", list(map(_file_item, answer.files)), room),
        _Part("changed row", _row_items(changes), room),
    ]
    share = fair_share([part.size for part in parts], room)
    shown = [part.fitted(share) for part in parts]
    steps_text, files_text, rows_text = (each.text for each in shown)
    pruned = ["the agent's steps, because the trace was pruned"] if is_pruned(trace) else []
    sources = Counter(item.source for item in steps)
    calls = sum(event.kind is EventKind.TOOL_CALL for event in events)
    return Work(
        steps=steps_text,
        files=files_text,
        rows=rows_text,
        items=tuple(item for each in shown for item in each.items),
        cuts=(*pruned, *(cut for each in shown for cut in each.cuts), *_never_kept(answer.files, changes)),
        calls_without_result=max(0, calls - sources[Source.TOOL]),
    )


def _shown_events(trace: Iterable[Event]) -> list[Event]:
    events = [event for event in trace if event.role is Role.AGENT and event.kind in _SOURCE_OF_EVENT]
    # The user's first message is the input and the agent's last is the output. The judge is shown those separately.
    if events and events[0].kind is EventKind.USER:
        del events[0]
    if events and events[-1].kind is EventKind.MESSAGE:
        del events[-1]
    return events


@immutable
class _Fitted:
    text: str
    items: list[Item]
    cuts: list[str]


@immutable
class _Part:
    """The steps, the files or the rows. No item's body may be longer than `longest`."""

    noun: str
    items: list[Item]
    longest: int

    @property
    def size(self) -> int:
        return sum(item.frame + min(len(item.body), self.longest) for item in self.items)

    def fitted(self, room: int) -> _Fitted:
        first, last = self._ends_that_fit(room)
        kept = [*first, *last]
        sizes = [min(len(item.body), self.longest) for item in kept]
        length = fair_share(sizes, room - sum(item.frame for item in kept))
        items = [replace(item, body=without_middle(item.body, length)) for item in kept]
        lines = [item.text for item in items]
        cuts = []
        if shortened := sum(bool(CUT.search(item.body)) for item in items):
            cuts.append(f"parts of {count(shortened, self.noun)}")
        if dropped := len(self.items) - len(kept):
            cuts.append(count(dropped, f"whole {self.noun}"))
            lines.insert(len(first), f"[cut: {count(dropped, f'whole {self.noun}')}]")
        return _Fitted("\n".join(lines), items, cuts)

    def _ends_that_fit(self, room: int) -> tuple[list[Item], list[Item]]:
        """Returns the first and the last items, as many as can each be given the shortest share."""
        first: list[Item] = []
        last: list[Item] = []
        for number in range(len(self.items)):
            # Only in a trace does the end matter as much as the start.
            is_last = self.noun == "step" and number % 2 == 1
            item = self.items[-1 - len(last)] if is_last else self.items[len(first)]
            room -= item.frame + min(len(item.body), _SHORTEST_SHARE)
            if room < 0:
                break
            (last if is_last else first).append(item)
        return first, last[::-1]


def _file_item(change: FileChange) -> Item:
    heading = f"File {change.path}: {', '.join(filter(None, (change.change, change.note)))}"
    if change.is_generated:
        return Item(Source.FILE, heading)
    # If the old version could not be compared, the new text is shown as unchanged lines are.
    body = change.diff or ("\n".join(f" {line}" for line in (change.text or "").splitlines()) if change.note else "")
    return Item(Source.FILE, heading, body)


def _row_items(changes: Sequence[TableChange]) -> list[Item]:
    """Returns each table's counts, and then the tables' rows in turn, so that a cut at the end treats them alike."""
    items = [Item(Source.ROW, f"Table {change.table}", change.summary) for change in changes]
    rows = [(place, change, row) for change in changes for place, row in enumerate(change.rows)]
    for _, change, (before, after) in sorted(rows, key=lambda each: each[0]):
        if before and after:
            # The key and the columns that changed come first, so that they are what remains of a wide row.
            key = [column.name for column in change.key or ()]
            order = sorted(after, key=lambda name: (name not in key, before[name] == after[name]))
            changed = [
                f"{name}: {as_text(before[name])} → {as_text(after[name])}"
                for name in order
                if before[name] != after[name]
            ]
            lines = [", ".join(changed), f"before: {_row_text(before, order)}", f"after: {_row_text(after, order)}"]
            items.append(Item(Source.ROW, f"Row of {change.table} updated", "\n".join(lines)))
        elif row := after or before:
            heading = f"Row of {change.table} {'added' if after else 'deleted'}"
            items.append(Item(Source.ROW, heading, _row_text(row, row)))
    return items


def _row_text(row: Row, columns: Iterable[str]) -> str:
    return ", ".join(f"{name}: {as_text(row[name])}" for name in columns)


def _never_kept(files: Sequence[FileChange], changes: Sequence[TableChange]) -> Iterator[str]:
    """Says what is missing because the trial did not store it, or because it is not the agent's own writing."""
    named = [change for change in files if not change.is_count]
    if unread := sum(bool(change.note) or change.is_generated for change in named):
        yield f"the diffs of {count(unread, 'changed file')}"
    if len(named) < len(files):
        yield "further changed files"
    if rows := sum(change.total - len(change.rows) for change in changes):
        yield count(rows, "further changed row")
