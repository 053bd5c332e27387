"""Finds each incident's cause in its repository, and decides which case of the suite the incident belongs to."""

import contextlib
import enum
import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.checks import KeyItem, new_id
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import Json, digest, to_json
from rubylab_tui.core.importing.incidents.bundling import files_where
from rubylab_tui.core.importing.incidents.causes import Cause, Method, propose_cause
from rubylab_tui.core.importing.incidents.repository import Change, Repository, open_repository, readable
from rubylab_tui.core.importing.incidents.table import IncidentRequest, refusal_of
from rubylab_tui.core.planning.secret_checks import secret_in_file
from rubylab_tui.core.workspace.case_lines import check_case
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.secret_paths import answer_paths

BUNDLE_SUFFIX = ".gitbundle"
"""The usual `.bundle` is not used, because many projects tell git to ignore such files."""
_RECORD = "incident"
"""The field of a case's metadata that records its cause and its fixes."""
_TASK = "Review this change. It is the last commit of the git repository in the current folder."


class Effect(enum.StrEnum):
    """What an incident does to the suite."""

    ADDED = "added"
    EXTENDED = "extended"
    UNCHANGED = "unchanged"


@immutable(kw_only=True)
class Snapshot:
    """What goes into a new case's bundle."""

    repository: Path
    change: Change
    message: str
    left_out: tuple[str, ...]
    """The files that hold one of the workspace's secrets."""


@immutable(kw_only=True)
class Incident:
    """A fix, with its cause and the case that it belongs to."""

    request: IncidentRequest
    fix: Change
    cause: Cause | None
    """This is None if the suite has the fix already, and no cause was given."""
    effect: Effect
    case_id: str
    fix_text: str = ""
    location: str = ""
    """The files in which the defect most likely was."""
    snapshot: Snapshot | None = None
    """This is set only for a new case."""
    merged: tuple[str, ...] = ()
    """The ids of the cases that the new case replaces, because its change includes their proposed causes."""
    overlapping: tuple[str, ...] = ()
    """The ids of the other cases that review some of the new case's commits."""
    items: tuple[KeyItem, ...] = ()
    """What the fix adds to the answer key, once that has been drafted."""


class Matcher:
    """Matches incidents with a suite's cases. `cases` gains the new cases, and each case's record of its fixes."""

    def __init__(self, workspace: Workspace, cases: Sequence[Case]) -> None:
        self.cases = {case.id: case for case in cases}
        self._hidden = answer_paths(workspace)
        self._secrets = load_secrets(workspace)

    def match_all(self, requests: Sequence[IncidentRequest]) -> list[Incident]:
        """Returns an incident for each request. If any is bad, raises one error that names all that are."""
        incidents: list[Incident] = []
        failures = []
        repositories: dict[Path, Repository] = {}
        with contextlib.ExitStack() as opened:
            for request in requests:
                try:
                    if request.problem or not request.fix:
                        raise RubyLabError(request.problem or "name the commit that fixed the incident")
                    folder = request.repository.expanduser()
                    if folder not in repositories:
                        repositories[folder] = opened.enter_context(open_repository(folder, self._hidden))
                    with repositories[folder].explaining_failures():
                        incident = self._match(repositories[folder], request)
                    incidents = [*(_after_merging(each, incident) for each in incidents), incident]
                except RubyLabError as error:
                    failures.append((request, error))
        if failures:
            raise refusal_of(failures)
        return incidents

    def _match(self, repository: Repository, request: IncidentRequest) -> Incident:
        fix = repository.change(request.fix)
        cause = _given_cause(repository, request, fix) if request.cause else None
        # Without a given cause, any case that has this fix counts, since its cause may have been corrected by hand.
        candidates = self._cases_of(cause) if cause else list(self.cases.values())
        if known := [case for case in candidates if fix.last.id in _listed(case, "fixes")]:
            return Incident(request=request, fix=fix, cause=cause, effect=Effect.UNCHANGED, case_id=known[0].id)
        cause = cause or propose_cause(repository, fix)
        fix_text = f"{fix.message}\n\n{repository.diff(fix)}"
        location = _location(repository, cause.change, fix)
        merged: list[Case] = []
        overlapping: list[str] = []
        if same_cause := self._cases_of(cause):
            case, snapshot = same_cause[0], None
        else:
            commits = {commit.id[:12] for commit in cause.change.commits}
            # A proposed cause joins a range that includes it, whichever of the two was added first.
            merged = [each for each in self.cases.values() if _was_proposed(each) and _commits_of(each) <= commits]
            for each in merged:
                del self.cases[each.id]
            overlapping = [each.id for each in self.cases.values() if _commits_of(each) & commits]
            case, snapshot = self._new_case(repository, cause, request.case_id)
            case = _with_cases(case, merged)
        record = _record_of(case) or _new_record(cause)
        if cause.method is Method.GIVEN:
            record = record | {"found_by": cause.method.value}
        fixes = [each for source in (*merged, case) for each in _listed(source, "fixes") if each != fix.last.id]
        record = record | {"fixes": [*fixes, fix.last.id]}
        self.cases[case.id] = replace(case, metadata=case.metadata | {_RECORD: record})
        return Incident(
            request=request,
            fix=fix,
            cause=cause,
            effect=Effect.ADDED if snapshot else Effect.EXTENDED,
            case_id=case.id,
            fix_text=fix_text,
            location=location,
            snapshot=snapshot,
            merged=tuple(each.id for each in merged),
            overlapping=tuple(overlapping),
        )

    def _cases_of(self, cause: Cause) -> list[Case]:
        """Returns the cases that review this change. A proposed commit also matches a case whose range holds it."""
        change = cause.change
        # A case from RubyLab 0.2.0 has no record, but its folder is named after the commit.
        folder = f"files/{change.name[:12]}" if not change.is_range else ""
        cases = self.cases.values()
        same = [case for case in cases if _record_of(case).get("cause") == change.name or case.files == folder]
        if same or cause.method is Method.GIVEN:
            return same
        return [case for case in cases if all(each.id[:12] in _listed(case, "commits") for each in change.commits)]

    def _new_case(self, repository: Repository, cause: Cause, case_id: str) -> tuple[Case, Snapshot]:
        change = cause.change
        if case_id in self.cases:
            raise RubyLabError(f"the suite has a case '{case_id}' already", fix="Give this one another id.")
        left_out = files_where(repository, change, self._holds_secret if self._secrets.known else None)
        diff = repository.diff(change, left_out)
        if not diff:
            raise RubyLabError(f"{change.title} changes no file that an agent could review")
        message = self._secrets.hide(change.message) if self._secrets.first_in(change.message) else change.message
        contents = digest(to_json([change.name, [readable(path) for path in (*repository.hidden, *left_out)]]))
        case = Case(
            id=case_id or self._free_id(change.last.id[:12]),
            input=f"{_TASK}\n\n{message}\n\n{diff}",
            files=f"files/{change.last.id[:12]}-{contents[:6]}{BUNDLE_SUFFIX}",
            answer_key=(),
            # An agent that repeats this random text has read the suite's file.
            canary=f"canary-{secrets.token_hex(8)}",
        )
        check_case(case.as_json(), "the new case")
        return case, Snapshot(repository=repository.root, change=change, message=message, left_out=tuple(left_out))

    def _holds_secret(self, content: bytes) -> bool:
        return secret_in_file(content, self._secrets) is not None

    def _free_id(self, stem: str) -> str:
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(self.cases) + 2)))
        return next(name for name in names if name not in self.cases)


def _was_proposed(case: Case) -> bool:
    return bool(_commits_of(case)) and _record_of(case).get("found_by", Method.GIVEN) != Method.GIVEN


def _commits_of(case: Case) -> set[str]:
    """Returns the short ids of the commits that a case reviews."""
    commits = _listed(case, "commits") or [_record_of(case).get("cause")]
    return {str(commit).rpartition("..")[2][:12] for commit in commits if commit}


def _with_cases(new: Case, merged: Sequence[Case]) -> Case:
    """Returns a new case with the answer keys and tags of the cases that it replaces, and the first one's settings."""
    if not merged:
        return new
    items: list[KeyItem] = []
    for item in (item for case in merged for item in case.answer_key or ()):
        taken = [each.id for each in items]
        items.append(replace(item, id=new_id(item.id, taken)) if item.id in taken else item)
    return replace(
        merged[0],
        id=new.id,
        input=new.input,
        files=new.files,
        answer_key=tuple(items),
        tags=tuple(dict.fromkeys(tag for case in merged for tag in case.tags)),
        metadata={name: value for case in merged for name, value in case.metadata.items() if name != _RECORD},
    )


def _after_merging(earlier: Incident, later: Incident) -> Incident:
    """Returns an earlier incident of the same table, moved to the later one's case if that has replaced its own."""
    if earlier.case_id not in later.merged:
        return earlier
    effect = Effect.EXTENDED if earlier.effect is Effect.ADDED else earlier.effect
    return replace(earlier, case_id=later.case_id, effect=effect, snapshot=None, overlapping=())


def _given_cause(repository: Repository, request: IncidentRequest, fix: Change) -> Cause:
    change = repository.change(request.cause)
    if change.last.id == fix.last.id or not repository.descends(fix.last.id, change.last.id):
        raise RubyLabError(
            f"the fix '{request.fix}' does not come after '{request.cause}'",
            fix="The cause has to be in the history of the fix, and must not include it.",
        )
    return Cause(change, Method.GIVEN)


def _location(repository: Repository, cause: Change, fix: Change) -> str:
    # The defect is most likely in a file that both changes touched.
    fixed, caused = repository.changed_files(fix), set(repository.changed_files(cause))
    return readable(", ".join([file for file in fixed if file in caused] or fixed[:3]))


def _new_record(cause: Cause) -> dict[str, Json]:
    record: dict[str, Json] = {"cause": cause.change.name, "found_by": cause.method.value}
    if cause.evidence:
        record["evidence"] = cause.evidence
    if len(cause.change.commits) > 1:
        record["commits"] = [commit.id[:12] for commit in cause.change.commits]
    return record


def _record_of(case: Case) -> dict[str, Json]:
    record = case.metadata.get(_RECORD)
    return record if isinstance(record, dict) else {}


def _listed(case: Case, name: str) -> list[Json]:
    listed = _record_of(case).get(name)
    return listed if isinstance(listed, list) else []
