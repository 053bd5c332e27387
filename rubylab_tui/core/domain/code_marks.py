"""What a suite's own functions and commands said about a trial."""

from collections.abc import Iterable
from dataclasses import field

from rubylab_tui.core.domain.immutable import immutable

CHECK_SECONDS = 60.0
"""The time limit of a function or a command that sets no `timeout`."""

WRITTEN_BY_GRADER = "written"
"""Stands for the hash of a file that a function writes, such as a cache. That file is not part of the grading."""

GraderCode = dict[str, dict[str, str]]
"""The hashes of the files that a suite grades with. Every path is relative to the suite's folder.

The outer key is a function's file or a command's script, and its table has that file and the files that it imports.
For a folder of hidden files, the key ends in a slash, and the table has only the hash of the folder's tree.
"""


@immutable(kw_only=True)
class CodeResult:
    """What a function returned or how a command ended, before the check's `not` and `threshold` are applied."""

    passed: bool | None = None
    """None if a function returned only a score."""
    score: float | None = None
    note: str = ""
    never_passes: bool = False
    """Whether the check fails even with `not`, as it does when a command times out."""

    def holds_at(self, threshold: float) -> bool:
        """Whether the result is a yes. A score counts only if the function did not say `passed` itself."""
        if self.passed is not None:
            return self.passed
        # A share such as 7 of 10 must reach a threshold of 0.7 despite floating-point error.
        return (self.score or 0.0) >= threshold - 1e-9


@immutable(kw_only=True)
class CodeMark:
    """The outcome of one `function` or `command` check, or of all the `function` rules under `[match]`.

    It is stored with the answer, so the trial can be graded again without running any code.
    """

    fingerprint: str
    """A hash of the code and of what it was told about the case. The mark holds only while that stays the same."""
    result: CodeResult = field(default_factory=CodeResult)
    compared: dict[str, CodeResult] = field(default_factory=dict)
    """For `[match]` rules, the result for each pair of an actual and an expected value, by a hash of the pair."""
    error: str = ""
    """Why the code gave no result. The trial is then a `grader_error`."""
    error_place: str = ""
    """The file and the line of the error, if it has them."""
    used_trial: bool = False
    """Whether the code used the trial's folder or database, and so cannot be run again."""
    data: GraderCode = field(default_factory=dict)
    """The hash of each data file that was opened, by the function's file. One that it wrote has `WRITTEN_BY_GRADER`."""


def data_versions(marks: Iterable[CodeMark]) -> dict[tuple[str, str], set[str]]:
    """Returns the hashes that each data file had, by the function's file and its own, without the written files.

    Pass all the marks of a run. A function may read a file only once, and keep its contents for later trials.
    """
    versions: dict[tuple[str, str], set[str]] = {}
    for mark in marks:
        for source, files in mark.data.items():
            for file, digest in files.items():
                versions.setdefault((source, file), set()).add(digest)
    written = {file for (_, file), digests in versions.items() if WRITTEN_BY_GRADER in digests}
    return {(source, file): digests for (source, file), digests in versions.items() if file not in written}
