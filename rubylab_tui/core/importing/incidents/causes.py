"""Proposes the change that caused an incident, given only its fix."""

import enum
import re
from collections.abc import Sequence

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.importing.incidents.blame import Suspect, suspects_of
from rubylab_tui.core.importing.incidents.diffs import Clue
from rubylab_tui.core.importing.incidents.repository import UNSHALLOW, Change, Repository, readable

_REVERTS = re.compile(r"\bThis\s+(?:partially\s+)?reverts\s+commit\s+([0-9a-f]{7,64})\b", re.IGNORECASE)
_FIXES = re.compile(r"^Fixes:\s+(?:commit\s+)?([0-9a-f]{7,64})\b", re.IGNORECASE | re.MULTILINE)
_MAX_UNDONE_CANDIDATES = 30
_MAX_OTHERS = 3
_MAX_PLACES = 3
_WHAT_THE_FIX_DID = {
    Clue.CHANGED: "that the fix changed",
    Clue.MOVED: "that the fix moved",
    Clue.BESIDE_ADDITION: "beside what the fix added",
    Clue.COMMENT: "of comment or punctuation that the fix changed",
}


class Method(enum.StrEnum):
    """How the cause of an incident was found."""

    GIVEN = "given"
    REVERT = "revert"
    TRAILER = "trailer"
    BLAME = "blame"


@immutable
class Cause:
    """The change that caused an incident, and the reason to think so."""

    change: Change
    method: Method
    evidence: str = ""
    others: tuple[str, ...] = ()
    """The titles of other commits that the evidence points to, the likeliest first."""


def propose_cause(repository: Repository, fix: Change) -> Cause:
    """Proposes a cause from the strongest evidence there is: what the fix's message says, or else what it changes."""
    return (
        _named_in_message(repository, fix, _REVERTS, Method.REVERT, "The fix's message says that it reverts {}.")
        or _named_in_message(repository, fix, _FIXES, Method.TRAILER, "The fix's message names {} after 'Fixes:'.")
        or propose_from_code(repository, fix)
    )


def propose_from_code(repository: Repository, fix: Change) -> Cause:
    """Proposes a cause without reading any commit message."""
    if undone := _undone_by(repository, fix):
        return Cause(undone, Method.REVERT, "The fix undoes exactly this change.")
    suspects = suspects_of(repository, fix)
    if not suspects:
        problem = f"no cause can be proposed for {fix.last.id[:12]}, because it changes no earlier line of text"
        raise RubyLabError(problem, fix="Name the cause yourself.")
    if any(repository.is_cut_off(suspect.commit) for suspect in suspects):
        problem = f"the lines that {fix.last.id[:12]} fixes are older than this shallow clone's history"
        raise RubyLabError(problem, fix=UNSHALLOW)
    others = tuple(suspect.commit.title for suspect in suspects[1 : 1 + _MAX_OTHERS])
    return Cause(repository.change_of(suspects[0].commit.id), Method.BLAME, _blame_evidence(suspects), others)


def _named_in_message(
    repository: Repository, fix: Change, pattern: re.Pattern[str], method: Method, evidence: str
) -> Cause | None:
    """Returns the earlier commits that the fix's messages name. Several in a row are taken as one range."""
    names = [name for commit in fix.commits for name in pattern.findall(commit.message)]
    found = set(filter(None, map(repository.find, names)))
    earlier = {commit_id for commit_id in found if fix.base and repository.descends(fix.base, commit_id)}
    if not earlier:
        return None
    newest_first = [each for each in repository.git("rev-list", "--topo-order", *earlier).split() if each in earlier]
    newest, oldest = repository.change_of(newest_first[0]), repository.change_of(newest_first[-1])
    if len(earlier) > 1 and oldest.base:
        whole = repository.change(f"{oldest.base}..{newest.last.id}")
        if {commit.id for commit in whole.commits} == earlier:
            return Cause(whole, method, evidence.format("these commits"))
    others = tuple(repository.commit(commit_id).title for commit_id in newest_first[1:])
    return Cause(newest, method, evidence.format("this commit"), others)


def _undone_by(repository: Repository, fix: Change) -> Change | None:
    """Returns a recent commit whose diff is the reverse of the fix's, if there is one."""
    paths = repository.compare(fix, "--name-only", "-z").split("\0")[:-1]
    if not (fix.base and paths):
        return None
    reverse = _edits(repository, fix, "-R")
    # A commit that the fix undoes changed all of the same files, so any one of them finds it.
    limit = f"--max-count={_MAX_UNDONE_CANDIDATES}"
    for commit_id in repository.git("rev-list", limit, "--no-merges", fix.base, "--", f":(literal){paths[0]}").split():
        commit = repository.commit(commit_id)
        if not repository.is_cut_off(commit):
            change = repository.change_of(commit_id)
            if _edits(repository, change) == reverse:
                return change
    return None


def _edits(repository: Repository, change: Change, *options: str) -> list[str]:
    """Returns a change's edits without their line numbers, so that they compare equal after other code has moved."""
    diff = repository.compare(change, "-p", "-U0", "--binary", "--no-prefix", *options)
    return [line for line in diff.split("\n") if not line.startswith(("@@ ", "index "))]


def _blame_evidence(suspects: Sequence[Suspect]) -> str:
    lines = suspects[0].lines
    total = sum(len(suspect.lines) for suspect in suspects)
    places = [f"{readable(line.path)}:{line.number}" for line in lines[:_MAX_PLACES]]
    if len(lines) > _MAX_PLACES:
        places.append("…")
    if len(lines) < total:
        share = f"{len(lines):,} of the {total:,} lines"
    else:
        share = "the line" if total == 1 else f"the {total:,} lines"
    evidence = f"By git blame, it wrote {share} {_WHAT_THE_FIX_DID[lines[0].clue]} ({', '.join(places)})."
    if lines[0].clue is Clue.BESIDE_ADDITION:
        evidence += " The fix only adds code, so this is weak evidence."
    return evidence
