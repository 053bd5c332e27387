"""What the Python API returns. An attribute has the name and the value of that field in the command's JSON."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubylab_tui.core.domain.result import Result as StoredResult
from rubylab_tui.core.domain.run import Run as StoredRun
from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.domain.values import Json, preview, to_json
from rubylab_tui.core.files.spill import Spill, Spilled, loaded
from rubylab_tui.core.reports.json.runs import result_json

_MAY_BE_LARGE = ("input", "expected_output", "actual_output", "message", "differences", "checks")
_MANY_RESULTS = 10_000


def plain(value: Json) -> Any:
    """Returns a new copy of a value as a script would read it from the command's output, with no enum or tuple."""
    return json.loads(to_json(value))


def fields_from(kind: type, body: dict[str, Json]) -> dict[str, Any]:
    """Returns the fields of the JSON for which a class has an attribute."""
    return {name: value for name, value in plain(body).items() if name in kind.__annotations__}


def _short(text: str) -> str:
    text = visible(preview(text))
    return text if len(text) <= 120 else f"{text[:119]}…"


class Result:
    """The result of one trial."""

    case: str
    repeat: int
    input: Any
    status: str
    reason: str | None
    message: str | None
    expected_output: Any
    actual_output: Any
    differences: list[dict[str, Any]]
    checks: list[dict[str, Any]]
    score: float | None
    seconds: float | None
    cost_usd: float | None

    def __init__(self, text: bytes | Spilled[bytes], *, is_one_of_many: bool) -> None:
        self._text = text
        body = self.to_dict()
        is_light = is_one_of_many or isinstance(text, Spilled)
        for name in Result.__annotations__:
            if not (is_light and name in _MAY_BE_LARGE):
                setattr(self, name, body[name])

    if not TYPE_CHECKING:
        # Type checkers must not see this, or they would accept any attribute.
        def __getattr__(self, name):
            """Reads an attribute that a result of a large run does not keep in memory."""
            if name not in _MAY_BE_LARGE:
                raise AttributeError(f"'Result' object has no attribute '{name}'")
            return self.to_dict()[name]

    def __getstate__(self) -> dict[str, Any]:
        # A temporary file cannot be pickled or copied, so the copy has the text itself.
        return vars(self) | {"_text": loaded(self._text)}

    def to_dict(self) -> dict[str, Any]:
        """Returns this entry of the run's `results`."""
        return dict(json.loads(loaded(self._text)))

    def __repr__(self) -> str:
        return f"<Result {_short(self.case)} {self.status}{self._why()}>"

    def _why(self) -> str:
        if self.status not in ("failed", "error"):
            return ""
        if self.differences:
            first = self.differences[0]
            field = f"{first['path'][1:]}: " if first["path"] else ""
            return ": " + _short(f"{field}expected {to_json(first['expected'])}, got {to_json(first['actual'])}")
        notes = [check["note"] for check in self.checks if check["mark"] == "fail"]
        why = self.message or next(filter(None, notes), None) or self.reason
        return f": {_short(why)}" if why else ""


class Run:
    """A run that has ended, with its figures and its results."""

    id: int
    agent: str
    suite: str
    status: str
    stop_reason: str | None
    overrides: dict[str, Any]
    total: int
    passed: int
    failed: int
    errors: int
    ungraded: int
    reused: int
    pass_rate: float | None
    interval: list[float] | None
    score: float | None
    seconds_per_test: float | None
    cost_usd: float | None
    gate_result: dict[str, Any] | None

    def __init__(
        self,
        body: dict[str, Json],
        results: "ResultsAsJson",
        *,
        ok: bool,
        workspace: Path,
        warnings: Sequence[str] = (),
    ) -> None:
        vars(self).update(fields_from(Run, body))
        self.ok = ok
        """Whether the command would have exited with 0."""
        self.workspace = workspace
        self.warnings = list(warnings)
        """The warnings that the command would have printed."""
        self._body = body
        self._results = results

    @cached_property
    def results(self) -> list[Result]:
        """The result of each trial, in the order of the cases."""
        texts = self._results.texts
        return [Result(text, is_one_of_many=len(texts) > _MANY_RESULTS) for text in texts]

    @property
    def failures(self) -> list[Result]:
        """The results that failed or ended in an error."""
        return [result for result in self.results if result.status in ("failed", "error")]

    def to_dict(self) -> dict[str, Any]:
        """Returns what `rubylab run --json` prints."""
        return dict(plain(self._body), results=[json.loads(loaded(text)) for text in self._results.texts])

    def __repr__(self) -> str:
        name = " ".join([f"{self.agent}/{self.suite}", *(f"{key}={value}" for key, value in self.overrides.items())])
        parts = [f"{self.passed:,} of {self.total:,} passed"]
        if self.errors:
            parts.append(f"{self.errors:,} ended in an error")
        if self.ungraded:
            parts.append(f"{self.ungraded:,} ungraded")
        if self.gate_result:
            parts.append("gate passed" if self.gate_result["passed"] else "gate missed")
        if self.status != "completed":
            parts.append(f"{self.status}: {_short(self.stop_reason)}" if self.stop_reason else self.status)
        return f"<Run {self.id} {_short(name)}: {', '.join(parts)}>"


class ResultsAsJson:
    """The JSON of each of a run's results. It is read at once, since a workspace may not outlast its run."""

    def __init__(self, run: StoredRun, results: Iterable[StoredResult], flaky: frozenset[str]) -> None:
        spill = Spill()
        texts = (to_json(result_json(run, each, flaky=each.case.id in flaky)).encode() for each in results)
        self.texts = [spill.keep(text, len(text)) for text in texts]

    def __getstate__(self) -> dict[str, Any]:
        return {"texts": list(map(loaded, self.texts))}


class Experiment:
    """An experiment that has ended, with its variants' runs from the best to the worst."""

    id: int
    summary: str
    notes: list[str]
    saved: dict[str, Any] | None

    def __init__(self, body: dict[str, Json], runs: list[Run], *, ok: bool, warnings: Sequence[str] = ()) -> None:
        vars(self).update(fields_from(Experiment, body))
        self.runs = runs
        self.winner = next((run for run in runs if run.id == body["winner"]), None)
        """The run of the variant that beat all others by more than chance explains, if one did."""
        self.leaders = [run for run in runs if run.id in body["leaders"]]
        self.ok = ok
        """Whether the command would have exited with 0."""
        self.warnings = list(warnings)
        self._body = body

    def to_dict(self) -> dict[str, Any]:
        """Returns what `rubylab bench --json` prints."""
        return dict(plain(self._body))

    def __repr__(self) -> str:
        return f"<Experiment e{self.id} of {len(self.runs)} variants. {_short(self.summary)}>"


class Comparison:
    """What regressed and what was fixed from one run to another, and whether that is more than chance explains."""

    verdict: str
    summary: str
    p_value: float | None
    regressed: list[str]
    fixed: list[str]
    paired: int
    before_score: float | None
    after_score: float | None

    def __init__(self, body: dict[str, Json]) -> None:
        vars(self).update(fields_from(Comparison, body))
        self._body = body

    def to_dict(self) -> dict[str, Any]:
        """Returns what `rubylab compare --json` prints."""
        return dict(plain(self._body))

    def __repr__(self) -> str:
        counts = f"{len(self.regressed):,} scored lower and {len(self.fixed):,} higher of {self.paired:,}"
        return f"<Comparison {self.verdict}: {counts}>"
