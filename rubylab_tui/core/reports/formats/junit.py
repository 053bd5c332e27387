"""Exports runs as JUnit XML for CI systems: a test suite for each run, and a test case for each trial."""

import html
from collections import Counter
from collections.abc import Iterator, Mapping

from rubylab_tui.core.domain.batches import encoded
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import FullRun, RunStatus
from rubylab_tui.core.domain.stored_results import results_at, trial_scores
from rubylab_tui.core.domain.text import clipped, visible
from rubylab_tui.core.files.spilled_list import SpilledList
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.text.answers import TEXT_LENGTH, answer_text, value_text
from rubylab_tui.core.reports.text.gates import gate_sentences

# Any other status but "passed" is an "error". That includes an unfinished trial, so a run that stopped early cannot
# look green.
_TAG_BY_STATUS = {Status.FAILED: "failure", Status.UNGRADED: "skipped"}
# The attributes in which JUnit keeps its counts, each with the tag that it counts.
_TAG_BY_COUNT = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def write(report: Report) -> Iterator[bytes]:
    return junit_pieces(report.records)


def junit_pieces(records: Mapping[str, FullRun]) -> Iterator[bytes]:
    """Yields the XML document for each variant's run. A single run has the variant name ""."""
    # The counts come before what they count, so the suites are written first and set aside.
    suites: SpilledList[bytes] = SpilledList()
    all_tags: Counter[str] = Counter()
    for variant, record in records.items():
        run = record.run
        name = _quoted(f"{run.agent}.{run.suite} {variant}".strip())
        tags: Counter[str] = Counter()
        content: SpilledList[bytes] = SpilledList()
        for piece in encoded(_suite_content(record, name, tags)):
            content.append(piece, len(piece))
        suites.append(f'  <testsuite name={name} time="{run.wall_seconds:.3f}" {_counts(tags)}>\n'.encode())
        for piece in content:
            suites.append(piece, len(piece))
        all_tags += tags
    yield f"<?xml version='1.0' encoding='utf-8'?>\n<testsuites name=\"RubyLab\" {_counts(all_tags)}>\n".encode()
    yield from suites
    yield b"</testsuites>\n"


def _escaped(text: str) -> str:
    # XML 1.0 cannot hold most control characters, even escaped, so all text goes through `visible`.
    return html.escape(visible(text), quote=False)


def _quoted(text: str) -> str:
    """Returns a text as the value of an attribute."""
    return '"' + _escaped(text).replace('"', "&quot;").replace("\n", "&#10;") + '"'


def _counts(tags: Counter[str]) -> str:
    return " ".join(f'{attribute}="{tags[tag]}"' for attribute, tag in _TAG_BY_COUNT.items())


def _suite_content(record: FullRun, name: str, tags: Counter[str]) -> Iterator[str]:
    """Yields all that follows a suite's opening tag, and counts its test cases and their outcomes in `tags`."""
    run = record.run
    yield from _properties(record)
    trials = trial_scores(record.results)
    # A trial that passed has only its name and its time, so its result is not read.
    not_passed = results_at(record.results, [each.position for each in trials if each.status is not Status.PASSED])
    repeats: Counter[str] = Counter()
    for trial in trials:
        repeats[trial.case_id] += 1
        repeat = f" #{repeats[trial.case_id]}" if run.options.repeat > 1 else ""
        seconds = "" if trial.seconds is None or not trial.status.finished else f' time="{trial.seconds:.3f}"'
        opening = f"    <testcase classname={name} name={_quoted(trial.case_id + repeat)}{seconds}"
        tags["testcase"] += 1
        if trial.status is Status.PASSED:
            yield f"{opening} />\n"
            continue
        result = next(not_passed)
        tag = _TAG_BY_STATUS.get(trial.status, "error")
        if run.status is RunStatus.DROPPED and not trial.status.finished:
            tag, detail = "skipped", '<skipped message="the variant had clearly lost, and was dropped" />'
        else:
            detail = _detail(tag, result)
        tags[tag] += 1
        yield f"{opening}>\n      {detail}\n    </testcase>\n"
    if sentences := "\n".join(gate_sentences(run)):
        yield f"    <system-out>{_escaped(sentences)}</system-out>\n"
    yield "  </testsuite>\n"


def _properties(record: FullRun) -> Iterator[str]:
    """Yields the prompt's version and its texts as properties of the test suite."""
    if record.run.prompt_version is None:
        return
    yield "    <properties>\n"
    parts = ((part.setting, part.text) for part in Prompt.of(record.snapshot.agent).parts)
    for name, value in (("prompt_version", str(record.run.prompt_version)), *parts):
        yield f"      <property name={_quoted(name)} value={_quoted(value)} />\n"
    yield "    </properties>\n"


def _detail(tag: str, result: Result) -> str:
    parts = {
        "Input": result.case.input_text,
        "Expected": value_text(result.case.expected_output),
        "Actual": answer_text(result),
    }
    text = "\n\n".join(f"{title}:\n{clipped(text, TEXT_LENGTH)}" for title, text in parts.items())
    return f"<{tag} message={_quoted(result.verdict.summary or result.status)}>{_escaped(text)}</{tag}>"
