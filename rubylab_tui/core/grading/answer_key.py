"""The grader that has judges match an agent's findings to the known ones in a case's answer key."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.attempt import TrialError
from rubylab_tui.core.domain.checks import KEY, Check, DroppedFinding, Finding, KeyItem, Mark
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.stages import StageWork
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.values import ABSENT, Json, at_pointer, dig, dotted, objects, preview
from rubylab_tui.core.grading.grader import Grade, GradeInput, Grader, Judges, PlannedRun
from rubylab_tui.core.judging.evidence import DATA_RULE, Quotable, fenced, is_empty, is_quoted, normalised, readable
from rubylab_tui.core.judging.questions import NUMBER, TEXT, JudgePrompt, list_of, majority, numbered

_FINDINGS_PER_QUESTION = 20
_SPLIT = JudgePrompt(
    f"""You split a report into its findings. A finding is one distinct problem or discovery that the report states. \
Praise, a summary of the task and a repetition are not findings. {DATA_RULE}

Reply as JSON with "findings", a list that may be empty. For each finding, "quote" is the passage that states it, \
copied letter for letter, with the words that say where and why. "already_known" is true only if the report says \
that it was reported before and is therefore not raised again.""",
    list_of("findings", quote=TEXT, already_known={"type": "boolean"}),
)
_MATCH = JudgePrompt(
    f"""You compare a reviewer's findings with an answer key. A finding matches an item only if it names the same \
underlying problem, specifically enough for someone to act on it. The wording may differ. A finding that is vague, \
that only names the same place, or that would fit several items equally, matches nothing. {DATA_RULE}

Reply as JSON with "matches", one entry for each finding. "finding" is its number. "reason" is one sentence. "item" \
is the number of the one item that it matches, or 0 for none. For a match, "quote" is the words of the finding that \
show it, copied letter for letter; otherwise it is empty.""",
    list_of("matches", finding=NUMBER, reason=TEXT, item=NUMBER, quote=TEXT),
)


@immutable
class _Vote:
    """The item of the answer key that one judge matched a finding to. `item` counts from 1, and is 0 for none."""

    item: int
    reason: str


_Votes = dict[int, dict[str, _Vote]]
"""Votes by the index of the finding, and then by the judge."""


class AnswerKeyGrader(Grader):
    """Scores the share of the answer key that the agent found, and passes at the suite's threshold."""

    uses_judge = True

    def applies_to(self, case: Case) -> bool:
        # An empty answer key has nothing to score, but the agent's findings are still listed.
        return case.answer_key is not None

    def reads_trace(self, case: Case) -> bool:
        return False

    def validate(self, run: PlannedRun) -> None:
        has_answer_keys = any(map(self.applies_to, run.cases))
        if has_answer_keys:
            run.require_judge("an answer key")
        if has_answer_keys or self.grading.rubric or self.grading.audit_judge:
            _check_pointer("findings", self.grading.findings, run)
            _check_pointer("already_known", self.grading.already_known, run)

    async def grade(self, work: GradeInput) -> Grade:
        assert work.judges is not None
        # Findings are matched with the answer key, and not with the input, so the attachments would only add cost.
        judges = replace(work.judges, attachments=())
        items = work.case.answer_key or ()
        findings = _mark_repeats(await _findings_in(work.answer.output, self.grading, judges))
        votes = await _ask_for_matches(items, findings, judges) if items else {}
        # Each finding gets one choice, so it cannot claim two items.
        choices = {
            index: majority((vote.item for vote in judge_votes.values()), 0) for index, judge_votes in votes.items()
        }
        checks = []
        for number, item in enumerate(items, start=1):
            claims = [index for index, choice in choices.items() if choice == number]
            for index in claims:
                findings[index] = replace(findings[index], item=item.id, is_repeat=index != claims[0])
            checks.append(_check(item, number, claims[0] if claims else None, findings, votes))
        dropped = await _match_dropped(items, work.answer.stages, judges)
        return replace(Grade.share_passed(checks, self.grading.threshold), findings=tuple(findings), dropped=dropped)

    def grade_without_output(self, case: Case) -> Grade:
        # Recall has to count every item that such a trial missed.
        missed = [Check(kind=KEY, id=item.id, text=item.text, mark=Mark.FAIL) for item in case.answer_key or ()]
        return Grade.share_passed(missed)


def _check_pointer(setting: str, pointer: str | None, run: PlannedRun) -> None:
    """Raises `RubyLabError` if the pointer names a field that the agent's schema does not have."""
    node = schema = run.agent.schema
    for step in (pointer or "").split("/")[1:]:
        known = schemas.properties(node, schema)
        if not known:
            return
        name = dotted(f"/{step}")
        if name not in known:
            problem = f"{setting} points to '{name}', which is not in the schema of {run.agent.name}"
            raise RubyLabError(problem, where=run.suite.settings_file, fix=suggest(name, known))
        node = known[name]


async def _findings_in(output: Json, grading: Grading, judges: Judges) -> list[Finding]:
    """Returns an output's findings. Those that the agent marked as already known come last."""
    # An imported output may be prose or a bare list, whatever the pointer says.
    report = at_pointer(output, grading.findings) if grading.findings and isinstance(output, dict) else output
    if report is ABSENT or is_empty(report):
        findings = []
    elif isinstance(report, list):
        findings = _from_list(report)
    else:
        read = functools.partial(_read_split, report)
        findings = await judges.ask_first(_SPLIT, fenced("report", readable(report)), read)
    withheld = at_pointer(output, grading.already_known) if grading.already_known else None
    if isinstance(withheld, list):
        findings += [replace(finding, already_known=True) for finding in _from_list(withheld)]
    return sorted(findings, key=lambda finding: finding.already_known)


def _from_list(values: list[Json]) -> list[Finding]:
    return [
        Finding(text=readable(value), already_known=dig(value, "already_known") is True)
        for value in values
        if not is_empty(value)
    ]


def _mark_repeats(findings: list[Finding]) -> list[Finding]:
    seen: set[str] = set()
    marked = []
    for finding in findings:
        text = normalised(finding.text)
        marked.append(replace(finding, is_repeat=text in seen))
        seen.add(text)
    return marked


def _read_split(report: Json, reply: Json) -> list[Finding]:
    """Reads the findings that a judge found in prose. The text of a `ValueError` is sent back to the judge."""
    if not isinstance(dig(reply, "findings"), list) or len(objects(reply, "findings")) != len(reply["findings"]):
        raise ValueError('It needs a list of objects under "findings".')
    quotable = Quotable(report)
    found: dict[str, Finding] = {}
    for entry in reply["findings"]:
        quote = entry.get("quote")
        if not quotable.holds(quote):
            raise ValueError(f"This quote is not in the report: {preview(quote)}")
        # Overlapping quotes count once, or else one sentence could claim several items.
        text = normalised(quote)
        if not any(text in other or other in text for other in found):
            found[text] = Finding(text=quote, already_known=entry.get("already_known") is True)
    return list(found.values())


async def _ask_for_matches(items: Sequence[KeyItem], findings: list[Finding], judges: Judges) -> _Votes:
    """Asks every judge which item each finding matches. Repeated findings are left out."""
    indexes = [index for index, finding in enumerate(findings) if not finding.is_repeat]
    votes: _Votes = {}
    for start in range(0, len(indexes), _FINDINGS_PER_QUESTION):
        batch = indexes[start : start + _FINDINGS_PER_QUESTION]
        texts = [findings[index].text for index in batch]
        read = functools.partial(_read_matches, texts, len(items))
        by_judge = await judges.ask_all(_MATCH, _question(items, texts), read)
        for place, index in enumerate(batch):
            votes[index] = {judge: judge_votes[place] for judge, judge_votes in by_judge.items()}
    return votes


async def _match_dropped(
    items: Sequence[KeyItem], stages: Sequence[StageWork], judges: Judges
) -> tuple[DroppedFinding, ...]:
    """Matches the findings that a pipeline's validators dropped with the answer key.

    They get a question of their own, so that they cannot sway the verdict on the findings that were kept.
    """
    texts = {
        DroppedFinding(stage=stage.name, number=number): readable(dropped.finding)
        for stage in stages
        for number, dropped in enumerate(stage.dropped, start=1)
    }
    distinct = list(dict.fromkeys(texts.values()))
    try:
        votes = await _ask_for_matches(items, [Finding(text=text) for text in distinct], judges) if items else {}
    except TrialError:
        # The trial's score does not depend on these findings, so it stands. Reports count them as not judged.
        return ()
    choices = {distinct[index]: majority((vote.item for vote in each.values()), 0) for index, each in votes.items()}
    return tuple(
        replace(dropped, item=items[choices[text] - 1].id) if choices.get(text) else dropped
        for dropped, text in texts.items()
    )


def _question(items: Sequence[KeyItem], findings: Sequence[str]) -> str:
    known = [f"Item {number}: {item.described}" for number, item in enumerate(items, start=1)]
    listed = [f"Finding {number}:\n{fenced('finding', text)}" for number, text in enumerate(findings, start=1)]
    return "\n\n".join(["The answer key:", *known, "The findings:", *listed])


def _read_matches(findings: Sequence[str], item_count: int, reply: Json) -> list[_Vote]:
    votes = []
    for text, entry in zip(findings, numbered(reply, "matches", "finding", len(findings)), strict=True):
        item = entry.get("item")
        if type(item) is not int or not 0 <= item <= item_count:
            raise ValueError(f'The "item" of finding {entry["finding"]} has to be one number from 0 to {item_count}.')
        if item and not is_quoted(entry.get("quote"), text):
            raise ValueError(f"The quote for finding {entry['finding']} is not in that finding.")
        votes.append(_Vote(item, str(entry.get("reason", ""))))
    return votes


def _check(item: KeyItem, number: int, claim: int | None, findings: list[Finding], votes: _Votes) -> Check:
    """Returns the check of one item. `claim` is the index of the first finding that matches it, if any does."""
    marks: dict[str, Mark] = {}
    for judge_votes in votes.values():
        for judge, vote in judge_votes.items():
            if vote.item == number:
                marks[judge] = Mark.PASS
            else:
                marks.setdefault(judge, Mark.FAIL)
    is_disputed = len(set(marks.values())) > 1
    missed = Check(kind=KEY, id=item.id, text=item.text, mark=Mark.FAIL, votes=marks if is_disputed else {})
    if claim is None:
        return missed
    reason = next(vote.reason for vote in votes[claim].values() if vote.item == number)
    mark = Mark.ALREADY_KNOWN if findings[claim].already_known else Mark.PASS
    return replace(missed, mark=mark, evidence=findings[claim].text, note=reason)
