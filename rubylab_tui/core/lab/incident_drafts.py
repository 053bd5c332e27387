"""Holds the cases that were drafted from incidents until they are reviewed, and then saves all of them or none."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.atomic import write_atomically
from rubylab_tui.core.importing.incidents.bundling import make_bundle
from rubylab_tui.core.importing.incidents.causes import Method
from rubylab_tui.core.importing.incidents.repository import open_repository, readable
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.incident_matching import BUNDLE_SUFFIX, Effect, Incident, Snapshot
from rubylab_tui.core.workspace.case_lines import check_case
from rubylab_tui.core.workspace.secret_paths import answer_paths


@immutable(kw_only=True)
class IncidentDrafts:
    """Incidents that are waiting for review. Nothing is written until `save`."""

    files: SuiteFiles
    incidents: Sequence[Incident]
    before: Mapping[str, Case]
    """The suite's cases, by id, as they were read."""
    cases: Mapping[str, Case]
    """The cases that the incidents belong to, by id, as they would be saved."""
    drafted_by: str | None = None
    """The model that drafted items of the answer keys, if one did."""

    @property
    def changes_anything(self) -> bool:
        return any(incident.effect is not Effect.UNCHANGED for incident in self.incidents)

    def save(self) -> None:
        """Adds the new cases with their bundles, and extends the answer keys of the others."""
        self._save(self.cases)

    def save_edited(self, case: Case) -> Case:
        """Saves a single incident whose case the user has edited."""
        self._save({self.incidents[0].case_id: case})
        return case

    def _save(self, cases: Mapping[str, Case]) -> None:
        changed = {case_id: case for case_id, case in cases.items() if case != self.before.get(case_id)}
        for case in changed.values():
            check_case(case.as_json(), f"the case '{case.id}'")
        with contextlib.ExitStack() as undo:
            for incident in self.incidents:
                if incident.snapshot:
                    path = self.files.cases.parent / str(self.cases[incident.case_id].files)
                    self._write_bundle(path, incident.snapshot, undo)
            self.files.change_cases(lambda existing: self._merged(existing, changed))
            undo.pop_all()

    def _write_bundle(self, path: Path, snapshot: Snapshot, undo: contextlib.ExitStack) -> None:
        # Another suite of this agent may have the same change already.
        if path.exists():
            return
        with open_repository(snapshot.repository, answer_paths(self.files.workspace)) as repository:
            content = make_bundle(repository, snapshot.change, snapshot.message, snapshot.left_out)
        for folder in reversed([folder for folder in path.parents if not folder.exists()]):
            undo.callback(_remove_if_empty, folder)
        # A rule such as `* text eol=lf` in the workspace's repository would otherwise damage the bundle.
        attributes = f"*{BUNDLE_SUFFIX} binary\n".encode()
        for file, its_content in ((path, content), (path.with_name(".gitattributes"), attributes)):
            if not file.exists():
                write_atomically(file, its_content)
                undo.callback(file.unlink, missing_ok=True)

    def _merged(self, existing: list[Case], changed: Mapping[str, Case]) -> list[Case]:
        cases = {case.id: case for case in existing}
        # A new case may have the id of one that it replaces. The loop after this one deals with that.
        for case_id in {each for incident in self.incidents for each in incident.merged} - changed.keys():
            if case_id in self.before and cases.pop(case_id, None) != self.before[case_id]:
                raise self._changed_meanwhile(case_id)
        for case_id, case in changed.items():
            if case_id in self.before and cases.get(case_id) != self.before[case_id]:
                raise self._changed_meanwhile(case_id)
            # The user may have edited the id. A case that is replaced keeps its position.
            cases[case_id if case_id in self.before else f"\n{case_id}"] = case
        ids = [case.id for case in cases.values()]
        if len(set(ids)) < len(ids):
            raise RubyLabError(f"another case has the id '{max(ids, key=ids.count)}'", fix="Choose a different one.")
        return list(cases.values())

    def _changed_meanwhile(self, case_id: str) -> ChangedMeanwhileError:
        where = self.files.workspace.label(self.files.cases)
        return ChangedMeanwhileError(f"the case '{case_id}' changed meanwhile", where=where, fix="Try again.")

    def lines(self) -> Iterator[str]:
        """Yields a description of each incident: its cause, the evidence for that, and the draft answer key."""
        for incident in self.incidents:
            yield f"Fix: {incident.fix.title}"
            yield from (
                f"  {line}" for line in (*cause_lines(incident), *_case_lines(incident), *overlap_lines(incident))
            )
        if self.drafted_by:
            yield f"The answer key is a draft by {self.drafted_by}."
        elif any(incident.items and not incident.request.defect for incident in self.incidents):
            yield "The suite has no judge, so the draft answer key is the message of the fix."

    def outcome(self) -> str:
        """Returns the sentence that says what saving did."""
        file = self.files.workspace.label(self.files.cases)
        added, extended = self._ids(Effect.ADDED), self._ids(Effect.EXTENDED)
        if not (added or extended):
            return "Nothing was added."
        if len(self.incidents) == 1:
            done = f"Added {added[0]} to {file}." if added else f"Added the fix to {extended[0]} in {file}."
            return f"{done} Review its answer key there."
        known = len(self._ids(Effect.UNCHANGED))
        return (
            f"Added {count(len(added), 'case')} to {file}. Further fixes of a case: {len(extended):,}."
            f" Already there: {known:,}. Review the answer keys there."
        )

    def _ids(self, effect: Effect) -> list[str]:
        return [incident.case_id for incident in self.incidents if incident.effect is effect]

    def as_json(self) -> dict[str, Json]:
        """Returns the ids of the cases by what happens to them, and the details of each incident."""
        ids = {effect.value: list(dict.fromkeys(self._ids(effect))) for effect in Effect}
        return ids | {"incidents": [_incident_json(incident) for incident in self.incidents]}


def cause_lines(incident: Incident) -> list[str]:
    """Returns the lines that name an incident's cause, with the evidence if the cause was proposed."""
    cause = incident.cause
    if cause is None:
        return []
    if cause.method is Method.GIVEN:
        return [f"Cause: {cause.change.title}"]
    others = [f"Also possible: {title}" for title in cause.others]
    return [f"Proposed cause: {cause.change.title}", cause.evidence, *others]


def overlap_lines(incident: Incident) -> list[str]:
    """Returns the lines that say which other cases review a part of a new case's change."""
    merged = [
        f"It replaces the case {each}, whose proposed cause it includes, and takes over that answer key."
        for each in incident.merged
    ]
    return merged + [
        f"The case {each} reviews some of the same commits, and keeps its own answer key."
        for each in incident.overlapping
    ]


def _case_lines(incident: Incident) -> Iterator[str]:
    if incident.effect is Effect.UNCHANGED:
        yield f"The case {incident.case_id} has this fix already."
    elif incident.effect is Effect.ADDED:
        yield f"The answer key of the new case {incident.case_id}:"
    elif incident.items:
        yield f"The case {incident.case_id} has the same cause, so its answer key gains:"
    else:
        yield f"The case {incident.case_id} has the same cause, and its answer key has this defect already."
    for item in incident.items:
        yield f"  {item.id}: {' '.join(item.described.split())}"
    for path in incident.snapshot.left_out if incident.snapshot else ():
        yield f"{readable(path)} holds one of your secrets, so it is left out."


def _incident_json(incident: Incident) -> dict[str, Json]:
    cause = incident.cause
    return {
        "case": incident.case_id,
        "effect": incident.effect.value,
        "fix": incident.fix.name,
        "cause": cause and cause.change.name,
        "found_by": cause and cause.method.value,
        "evidence": cause.evidence or None if cause else None,
        "merged": list(incident.merged),
        "overlapping": list(incident.overlapping),
        "items": to_jsonable(incident.items),
    }


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
