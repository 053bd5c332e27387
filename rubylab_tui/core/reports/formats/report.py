"""The value that every export format is given to write."""

from collections.abc import Callable, Mapping

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.reports.text.content import ReportContent


@immutable
class Report:
    """A run or an experiment, ready to export: a summary for people to read, and the full results."""

    make_content: Callable[[], ReportContent]
    """Works out the summary. That takes a pass over the results, which a format without a summary saves."""
    records: Mapping[str, FullRun]
    """Each variant's run, by the variant's name. A single run has the name ""."""

    @property
    def is_experiment(self) -> bool:
        return "" not in self.records
