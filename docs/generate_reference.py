"""Writes the manual's pages of commands and of shortcuts, from the definitions that the program itself uses."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from rubylab_tui import keys
from rubylab_tui.cli.main import app

# Nearly every command has these options, so the introduction describes them once.
COMMON_OPTIONS = {"--workspace", "--json"}

INTRODUCTION = """\
<!-- docs/generate_reference.py writes this page from the commands' help texts. Change those, and run it again. -->

# Commands

This page lists every `rubylab` command with its arguments and options. `rubylab COMMAND --help` prints the same
information. Run `rubylab` with no command to open the screens. Outside a workspace, it offers to create one.

These options are not repeated under each command:

| Option | Meaning |
|---|---|
| `--workspace DIR` | Use this [workspace](workspace.md). Every command that works in a workspace takes it. |
| `--json` | Print one [JSON value](json.md) on stdout. Every command takes it. Progress and messages go to stderr. |
| `--version` | Print RubyLab's version. Use it with no command. |

Where a command takes a run, give the run's number, or `last` for the newest run, whether or not it is hidden.
`show`, `cancel`, `retry --stuck`, `regrade` and `export` also take an experiment, such as `e3`.
[Exit statuses](exit-statuses.md) says what each exit status means.
"""


def commands_in(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yields each command with its full name, such as `rubylab env slice`."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_in(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def argument_name(argument: Any) -> str:
    """Returns an argument's name, in brackets if it is optional, and with dots if it may be repeated."""
    name = argument.metavar or argument.name.upper()
    if not argument.required:
        name = f"[{name}]"
    return f"{name}..." if argument.nargs == -1 else name


def as_markdown(text: str) -> str:
    """Formats the options that a help text names as code, and escapes what Markdown would take for a tag."""
    parts = re.split(r"(`[^`]*`)", text)
    # The parts at odd positions are code already.
    for index in range(0, len(parts), 2):
        parts[index] = re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", parts[index].replace("<", "&lt;"))
    return "".join(parts)


def table_row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def parameter_row(parameter: Any, context: Any) -> str:
    if is_argument(parameter):
        return table_row(f"`{argument_name(parameter)}`", as_markdown(parameter.help or ""))
    name, meaning = parameter.get_help_record(context)
    meaning = re.sub(r"\[default: (.*)\]$", r"Default: `\1`.", meaning).replace("[required]", "Required.")
    return table_row(f"`{name}`", as_markdown(meaning))


def command_section(name: str, command: Any) -> list[str]:
    parameters = [each for each in command.params if not COMMON_OPTIONS.intersection(each.opts)]
    arguments = [argument_name(each) for each in parameters if is_argument(each)]
    usage = " ".join([name, *arguments, "[OPTIONS]"])
    lines = ["", f"## {name}", "", as_markdown(inspect.cleandoc(command.help)), "", "```text", usage, "```"]
    if parameters:
        context = command.context_class(command, info_name=name)
        lines += ["", "| Argument or option | Meaning |", "|---|---|"]
        lines += [parameter_row(each, context) for each in parameters]
    return lines


def commands_page() -> str:
    commands = dict(commands_in(get_command(app).with_every_command(), "rubylab"))
    lines = [INTRODUCTION, "| Command | What it does |", "|---|---|"]
    for name, command in commands.items():
        summary = inspect.cleandoc(command.help).partition("\n\n")[0]
        lines.append(table_row(f"[`{name}`](#{name.replace(' ', '-')})", as_markdown(summary)))
    for name, command in commands.items():
        lines += command_section(name, command)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    reference = Path(__file__).parent / "reference"
    (reference / "commands.md").write_text(commands_page(), encoding="utf-8")
    (reference / "shortcuts.md").write_text(keys.markdown(), encoding="utf-8")
