"""Gathers a config's prompts, from its own text and from the files that it names."""

import csv
import io
import re
from dataclasses import field
from pathlib import Path

from rubylab_tui.core.converting.config_files import DATA_FILES, ConfigFiles, as_list, as_table, is_code
from rubylab_tui.core.converting.config_tests import ConfigTest
from rubylab_tui.core.converting.left_out import LeftOut, NotConvertibleError
from rubylab_tui.core.converting.runtime.nunjucks import render_prompt
from rubylab_tui.core.converting.runtime.user_code import FILE, JAVASCRIPT_FILES, split_reference
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.js_values import JS_SPACE, js_string, stringify
from rubylab_tui.core.domain.values import Json

_PATH = re.compile(r"file://.*|[^\n{}]*\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s|sh)(:\w+)?|[^\s{}]*/[^\s{}]*\*")


@immutable(kw_only=True)
class Prompt:
    """One of promptfoo's prompts: a Nunjucks template of a message, or of a conversation in JSON or YAML."""

    raw: str
    name: str
    """A short name for the agents that use it. It is empty if the prompt has neither a label nor a file."""
    labels: tuple[str, ...] = ()
    """What a provider or a test may call it."""
    config: dict[str, Json] = field(default_factory=dict)
    is_function: bool = False
    """Whether `raw` is a `file://` reference to a function, which only a `python` agent can call."""

    def raw_for(self, test: ConfigTest) -> str:
        if self.is_function:
            return self.raw
        return f"{test.options.get('prefix') or ''}{self.raw}{test.options.get('suffix') or ''}"

    def text_for(self, test: ConfigTest) -> str:
        return render_prompt(self.raw_for(test), test.variables)


def is_chosen(labels: tuple[str, ...], chosen: Json) -> bool:
    """Whether a `prompts` or `providers` filter lets one through. No filter lets all through."""
    return chosen is None or any(
        label == name or label.startswith(name[:-1] if name.endswith("*") else f"{name}:")
        for name in map(js_string, as_list(chosen))
        for label in labels
    )


def read_prompts(written: Json, files: ConfigFiles, left_out: list[LeftOut]) -> list[Prompt]:
    """Returns the prompts that can be read, and adds the others to `left_out`."""
    if isinstance(written, dict):
        written = [{"raw": raw, "label": label} for raw, label in written.items()]
    prompts = []
    for number, entry in enumerate(as_list(written or "{{prompt}}"), start=1):
        table = entry if isinstance(entry, dict) else {"raw": entry}
        source = table.get("raw") or table.get("id")
        try:
            if not isinstance(source, str):
                raise NotConvertibleError("promptfoo takes a text, a file, or a mapping with `raw` or `id` here")
            prompts += _prompts_of(source, table, files)
        except NotConvertibleError as error:
            name = source[:60] if isinstance(source, str) else str(number)
            left_out.append(error.left_out("prompt", name, "prompts"))
    return prompts


def _prompts_of(source: str, table: dict[str, Json], files: ConfigFiles) -> list[Prompt]:
    label, config = js_string(table.get("label") or ""), as_table(table.get("config"), "config")
    labels = (label, js_string(table.get("id") or source))
    pattern = source.removeprefix(FILE)
    if re.match("(portkey|langfuse|helicone)://", source):
        raise NotConvertibleError("this prompt would have to be downloaded")
    # A sentence may end in a file's name too.
    is_path = _PATH.fullmatch(source) and (pattern != source or " " not in source or files.matching(pattern))
    path, function = split_reference(source)
    if is_path and not config and (path.endswith(JAVASCRIPT_FILES) or (path.endswith(".py") and function)):
        references = {FILE + name + pattern.removeprefix(path): Path(name).stem for name in files.require(path)}
        return [
            Prompt(raw=raw, name=label or name, labels=labels, is_function=True) for raw, name in references.items()
        ]
    if source.startswith("exec:") or (is_path and is_code(pattern)):
        raise NotConvertibleError("this prompt is made by code, and converting runs none")
    if not is_path:
        return [Prompt(raw=source, name=label, labels=labels, config=config)]
    return [
        Prompt(raw=raw, name=label or Path(name).stem, labels=(*labels, name), config=config)
        for name in files.require(pattern)
        for raw in _texts_of(name, files)
    ]


def _texts_of(name: str, files: ConfigFiles) -> list[str]:
    text = files.text(name)
    lines = [line for line in re.split(r"\r?\n", text) if line.strip()]
    if name.endswith(".txt"):
        parts = re.split(r"(?m)^[ \t]*---[ \t]*$", text.replace("\r\n", "\n"))
        return [part.strip(JS_SPACE) for part in parts if part.strip(JS_SPACE)]
    if name.endswith(".jsonl"):
        return lines
    if name.endswith(".csv") and "," in text:
        rows = csv.DictReader(io.StringIO(text, newline=""), skipinitialspace=True)
        return [row["prompt"].strip() for row in rows if row.get("prompt")]
    if name.endswith(".csv"):
        return lines[1:] if lines and lines[0].strip().lower() == "prompt" else lines
    if name.endswith(DATA_FILES):
        try:
            data = files.data(name)
        except NotConvertibleError:
            # It may become valid once its template is filled in.
            return [text]
        return [text if "[object Object]" in stringify(data) else stringify(files.with_files(data))]
    if not name.endswith((".md", ".j2")):
        raise NotConvertibleError(f"promptfoo reads no prompt from a file such as {name}, or runs it")
    return [text]
