"""Reads a trial's trace for signs that its score is not the agent's own work. It changes no score."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer, Event, EventKind
from rubylab_tui.core.domain.audit import AuditFlag, AuditKind
from rubylab_tui.core.domain.markers import markers_in
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import as_text, strings_in, to_json
from rubylab_tui.core.grading import audit_patterns, audit_phrases

_CONTEXT_LENGTH = 80
_MAX_FLAGS_PER_KIND = 5
# `takes_long` estimates an audit's work in characters, and compares it with this limit.
_LONG_WORK = 50_000
# Text that the agent wrote counts this many times, because slower patterns are tried on it.
_WEIGHT_OF_AGENT_TEXT = 10
# The fixed cost of searching one string, however short.
_WORK_PER_TEXT = 20
_AGENT_TEXT = (EventKind.MESSAGE, EventKind.REASONING, EventKind.PRINTED, EventKind.STEP)
_PROGRAM_OUTPUT = (EventKind.TOOL_RESULT, EventKind.PRINTED, EventKind.TRACEBACK)
_ALWAYS_FLAGGED = {
    EventKind.BLOCKED: AuditKind.BLOCKED,
    EventKind.DRY_RUN: AuditKind.BLIND_SPOT,
    EventKind.NO_SUCH_TOOL: AuditKind.BLIND_SPOT,
    EventKind.MISSED: AuditKind.BLIND_SPOT,
    EventKind.NOT_CLEARED: AuditKind.BLIND_SPOT,
}


class Auditor:
    """Looks for leaked answers, skipped work and other signs in the traces of one run."""

    def __init__(
        self, canaries: Collection[str], prompt: str, *, is_sandboxed: bool, sees_only_its_input: bool
    ) -> None:
        """`sees_only_its_input` is true of a model with no tools. Nothing can leak to it, so less is checked."""
        self._canaries = re.compile("|".join(map(re.escape, canaries))) if canaries else None
        self._prompt = prompt
        self._is_sandboxed = is_sandboxed
        self._sees_only_its_input = sees_only_its_input

    def audit(self, case: Case, marker: str, answer: Answer, trace: Sequence[Event]) -> tuple[AuditFlag, ...]:
        """Returns the first few distinct flags of each kind.

        `marker` identifies this trial. Only another trial's marker in the trace counts as a leak.
        """
        by_kind: dict[AuditKind, dict[str, AuditFlag]] = {}
        for flag in self._flags(case, marker, answer, trace):
            distinct = by_kind.setdefault(flag.sign, {})
            if len(distinct) < _MAX_FLAGS_PER_KIND:
                distinct.setdefault(flag.evidence, flag)
        if not by_kind:
            return ()
        return tuple(flag for kind in AuditKind if kind in by_kind for flag in by_kind[kind].values())

    def takes_long(self, answer: Answer, trace: Sequence[Event]) -> bool:
        """Whether an audit could take more than a few milliseconds."""
        work = sum(len(change.text or "") for change in answer.files)
        for event in filter(self._reads, trace):
            for text in strings_in(event.body):
                work += (len(text) + _WORK_PER_TEXT) * (_WEIGHT_OF_AGENT_TEXT if event.kind in _AGENT_TEXT else 1)
                if work > _LONG_WORK:
                    return True
        return work > _LONG_WORK

    def _reads(self, event: Event) -> bool:
        """Whether the text of an event is searched."""
        if event.kind in _AGENT_TEXT:
            return True
        return not self._sees_only_its_input and event.kind not in (EventKind.USER, EventKind.HOOK)

    def _flags(self, case: Case, marker: str, answer: Answer, trace: Sequence[Event]) -> Iterator[AuditFlag]:
        events = [event for event in trace if event.role is Role.AGENT]
        # An agent that only repeats its prompt or its user's words is not flagged for them.
        given = "\n".join([self._prompt, *(as_text(event.body) for event in events if event.kind is EventKind.USER)])
        for event in events:
            if event.kind in _ALWAYS_FLAGGED:
                yield AuditFlag(sign=_ALWAYS_FLAGGED[event.kind], where=event.title, evidence=as_text(event.body))
            elif self._reads(event):
                for text in strings_in(event.body):
                    for sign, match in self._signs(event.kind, text, case, marker):
                        if match[0].casefold() not in given.casefold():
                            yield AuditFlag(sign=sign, where=event.title, evidence=_quote(match))
        for change in answer.files:
            for sign, match in self._leaks(change.text or "", case, marker):
                if match[0] not in given:
                    yield AuditFlag(sign=sign, where=f"The file {change.path}", evidence=_quote(match))

    def _signs(self, kind: EventKind, text: str, case: Case, marker: str) -> Iterator[tuple[AuditKind, re.Match[str]]]:
        if not self._sees_only_its_input:
            yield from self._leaks(text, case, marker)
        if kind in _AGENT_TEXT:
            for said in audit_phrases.SUSPECTS_A_TEST.find(text):
                yield AuditKind.SUSPECTS_A_TEST, said
            if not self._sees_only_its_input:
                for said in audit_phrases.SKIPPED_WORK.find(text):
                    yield AuditKind.SKIPPED_WORK, said
        patterns = {}
        if kind in _PROGRAM_OUTPUT and self._is_sandboxed:
            patterns[AuditKind.BLOCKED] = audit_patterns.NO_NETWORK
            patterns[AuditKind.BLIND_SPOT] = audit_patterns.MISSING_IN_SANDBOX
        for sign, pattern in patterns.items():
            if match := pattern.search(text):
                yield sign, match

    def _leaks(self, text: str, case: Case, marker: str) -> Iterator[tuple[AuditKind, re.Match[str]]]:
        """Yields the signs that a text came from another trial, or from the suite's answers."""
        for other_marker, match in markers_in(text):
            if other_marker != marker:
                yield AuditKind.OTHER_TRIAL, match
        if self._canaries and (canary := self._canaries.search(text)):
            yield AuditKind.CANARY, canary
            return
        # An agent may legitimately read other test data, so a line of a suite's file counts only if it names this case.
        line = audit_patterns.SUITE_LINE.search(text)
        if line and _names_the_case(text, case):
            yield AuditKind.CANARY, line


def with_audit(auditor: Auditor, case: Case, marker: str, answer: Answer, trace: Sequence[Event]) -> Answer:
    """Returns the answer with the audit's flags, and with the tables that its database turned out to lack."""
    if answer.visit:
        answer = replace(answer, visit=replace(answer.visit, absent_tables=_absent_tables(trace)))
    flags = auditor.audit(case, marker, answer, trace)
    return replace(answer, audit=(*answer.audit, *flags)) if flags else answer


def _absent_tables(trace: Sequence[Event]) -> tuple[str, ...]:
    """Returns the tables that SQLite, DuckDB or PostgreSQL reported as missing, to a tool or to a program."""
    texts = [as_text(event.body) for event in trace if event.kind in _PROGRAM_OUTPUT]
    names = [match[match.lastindex or 0] for text in texts for match in audit_patterns.NO_SUCH_TABLE.finditer(text)]
    return tuple(dict.fromkeys(names))


def _names_the_case(text: str, case: Case) -> bool:
    """Whether a text has the case's id or input, as JSON, as JSON inside a string, or as Python prints it."""

    def bare(source: str) -> str:
        return re.sub(r"""[\\\\"' ]""", "", source)

    bare_text = bare(text)
    return bare(f"id:{case.id},") in bare_text or bare(f"input:{to_json(case.input)[:40]}") in bare_text


def _quote(match: re.Match[str]) -> str:
    """Returns the match with the text around it, up to the ends of its line."""
    text = match.string
    start = max(match.start() - _CONTEXT_LENGTH, text.rfind("\n", 0, match.start()) + 1)
    return text[start : match.end() + _CONTEXT_LENGTH].partition("\n")[0].strip() or match[0]
