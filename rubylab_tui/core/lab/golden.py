"""Loads a golden set: a published file of cases whose findings are known."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.checks import new_id
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.names import name_from
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import Json, canonical, dig, digest
from rubylab_tui.core.importing.records import field_of, read_records
from rubylab_tui.core.lab.suites import Suites
from rubylab_tui.core.workspace.case_lines import check_case
from rubylab_tui.core.workspace.root import Workspace


class GoldenSets:
    """Adds the cases of golden sets to suites. It needs no store."""

    def __init__(self, workspace: Workspace) -> None:
        self._suites = Suites(workspace)

    def load(self, agent: str, suite: str, sources: Sequence[Path]) -> tuple[list[Case], int]:
        """Adds the cases that the suite lacks. Returns them, and the number that it already had.

        A case that the suite already has is left alone, since findings may have been added to its answer key.
        """
        files = self._suites.files(agent, suite)
        # This raises if the agent has no schema, since such an agent cannot have suites.
        self._suites.schema(agent)
        cases = []
        for path in _files_in(sources):
            cases += [_case_of(record, where, path) for where, record in read_records(path).items()]
        if not cases:
            raise RubyLabError("there is no case here", where=", ".join(map(str, sources)))
        added: list[Case] = []

        def add(existing: list[Case]) -> list[Case]:
            taken_ids = {case.id for case in existing}
            # Only hashes are kept, since the suite's inputs may be too large to hold at once.
            known_inputs = {digest(canonical(case.input)) for case in existing}
            for case in cases:
                if digest(canonical(case.input)) not in known_inputs:
                    case_id = new_id(case.id, taken_ids) if case.id in taken_ids else case.id
                    added.append(replace(case, id=case_id))
                    taken_ids.add(case_id)
            return [*existing, *added]

        files.change_cases(add)
        return added, len(cases) - len(added)


def _files_in(sources: Sequence[Path]) -> list[Path]:
    paths = []
    for source in sources:
        paths += sorted(source.glob("*.json")) if source.is_dir() else [source]
    return paths


def _case_of(record: dict[str, Json], where: str, path: Path) -> Case:
    """Reads a record that has RubyLab's own fields, or the Code Review Bench's: `pr_title`, `url` and `comments`."""
    case_input = field_of(record, where, "input", "pr_title", "title")
    findings = field_of(record, where, "answer_key", "comments", "findings")
    if not isinstance(findings, list) or not all(isinstance(finding, dict) for finding in findings):
        raise RubyLabError("its findings are not a list of objects", where=where)
    if "input" not in record:
        parts = (case_input, dig(record, "url"), dig(record, "diff"))
        case_input = "\n".join(str(part) for part in parts if part)
    answer_key = [_key_item(finding, number, where) for number, finding in enumerate(findings, start=1)]
    # `where` ends with the record's number in its file.
    case_id = str(record.get("id") or f"{name_from(path.stem)}-{where.rpartition(' ')[2]}")
    line = {"id": case_id, "input": case_input, "answer_key": answer_key, "tags": [name_from(path.stem)]}
    check_case(line, where)
    return Case.from_json(line)


def _key_item(finding: dict[str, Json], number: int, where: str) -> dict[str, Json]:
    item = {"id": str(finding.get("id", number)), "text": field_of(finding, where, "text", "comment")}
    return item | {name: finding[name] for name in ("severity", "location") if finding.get(name)}
