"""What the shortcuts `y` and `w` take from a screen."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.reports.formats.registry import CONTENT_EXTENSIONS
from rubylab_tui.core.reports.text.answers import output_text
from rubylab_tui.core.reports.text.content import Failure, ReportContent
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.display.tables import titled_table_lines

if TYPE_CHECKING:
    from rubylab_tui.core.lab.exports import Exports


@immutable
class ExportTarget:
    """What `w` writes to a file from a screen."""

    what: str
    """Words that follow "Write", such as "run 3"."""
    name: str
    """The file name to suggest."""
    write: Callable[[Path], Awaitable[Path | list[Path] | None]]
    """Writes the file. It returns where a copy is kept of any file that it replaced."""
    extensions: Sequence[str]
    """The extensions that `write` has a format for. Any other file name is refused."""

    @property
    def hint(self) -> str:
        formats = ", ".join(self.extensions)
        return f"The path starts from the workspace's folder.\nIts extension sets the format: {formats}."


@immutable
class Excerpt:
    """The text that `y` copies from a screen."""

    what: str
    """Words that follow "Sent", such as "the trace"."""
    text: str
    file_name: str = "copy.txt"
    """The name that `w` suggests, unless the screen has an export of its own."""

    def as_target(self, exports: "Exports") -> ExportTarget:
        """Returns an export of this text as it is, which any .txt file can hold."""
        extensions = tuple(dict.fromkeys([Path(self.file_name).suffix, ".txt"]))
        return ExportTarget(self.what, self.file_name, partial(exports.write_text, self.text), extensions)

    @classmethod
    def of_sections(cls, what: str, sections: Sequence[tuple[str, str]], file_name: str = "copy.txt") -> "Excerpt":
        """Joins texts under their headings. A text that stands alone gets no heading."""
        if len(sections) == 1 and sections[0][1]:
            return cls(what, sections[0][1], file_name)
        return cls(what, "\n\n".join(f"{heading}\n{body}".rstrip() for heading, body in sections), file_name)

    @classmethod
    def of_outputs(cls, results: Sequence[Result]) -> "Excerpt":
        """Returns what the agent answered in these trials. A trial that gave no output has its error there."""
        if len(results) > 1:
            return cls(count(len(results), "output"), "\n\n".join(map(output_text, results)))
        text = output_text(results[0])
        return cls("the error" if text == results[0].answer.message else "the output", text)

    @classmethod
    def of_case(cls, what: str, case: Failure) -> "Excerpt":
        """Returns a case's input, its expected output and its outputs."""
        return cls.of_sections(what, [(f"{heading}:", text) for heading, text in case.texts.items()])


def report_text(lines: Sequence[str], tables: Sequence[TextTable]) -> str:
    """Returns sentences and tables as plain text, with every column as wide as it needs."""
    return "\n".join([*lines, *(line.plain for line in titled_table_lines(tables, None))]).strip("\n")


def report_target(
    exports: "Exports",
    what: str,
    name: str,
    lines: Sequence[str],
    tables: Sequence[TextTable],
    texts: Mapping[str, str] | None = None,
) -> ExportTarget:
    """Returns an export of sentences and tables as Markdown, HTML or plain text.

    `texts` has any further formats, or a plain text of the screen's own, as the whole file's text by its extension.
    """
    texts = {".txt": report_text(lines, tables), **(texts or {})}
    content = ReportContent(title=what[:1].upper() + what[1:], lines=list(lines), tables=list(tables), failures=[])

    async def write(path: Path) -> Path | None:
        if (extension := path.suffix.lower()) in texts:
            return await exports.write_text(texts[extension], path)
        return await exports.write_content(content, path)

    return ExportTarget(what, name, write, (*CONTENT_EXTENSIONS, *texts))
