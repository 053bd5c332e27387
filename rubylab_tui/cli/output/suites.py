"""Prints a suite's cases and its rubric."""

import sys
from collections.abc import Sequence
from dataclasses import asdict

from rubylab_tui.cli.output.console import JsonItems, print_json, write_json_text
from rubylab_tui.cli.output.tables import print_table
from rubylab_tui.core.domain.checks import Criterion
from rubylab_tui.core.domain.input_summary import input_summary
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.text import visible
from rubylab_tui.display.cases import expectation
from rubylab_tui.display.text import one_line


def print_cases(suite: Suite) -> None:
    rows = [
        [one_line(case.id), one_line(input_summary(case)), expectation(case, suite.grading)] for case in suite.cases
    ]
    print_table(["Id", "Input", "Expected"], rows, shrinking={"Input", "Expected"})


def print_cases_as_json(cases: Sequence[Case]) -> None:
    """Prints the cases as one JSON list, one at a time, since a large suite does not fit in memory."""
    write_json_text("[")
    JsonItems().write(case.as_json() for case in cases)
    write_json_text("]\n")
    sys.stdout.flush()


def print_criteria(criteria: Sequence[Criterion], *, json: bool) -> None:
    if json:
        print_json([asdict(criterion) for criterion in criteria])
        return
    for criterion in criteria:
        source = f" (from {criterion.source})" if criterion.source else ""
        print(visible(f"{criterion.id}{source}: {criterion.text}"))
