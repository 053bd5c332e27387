"""Writes the files through which a program's callables and cases appear in the screens, and spares the user's own.

An agent and a suite each have a TOML file and a data file: the agent's schema, or the suite's cases. The TOML file
starts with a hash of each as it was written, which shows whether somebody has edited it since.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from rubylab_tui.core.domain.agent import CALLABLE_HARNESS
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json, digest, to_json
from rubylab_tui.core.workspace.agent_config import ALTERNATIVES
from rubylab_tui.core.workspace.agents import agent_names, agent_path
from rubylab_tui.core.workspace.config import parse_toml
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suites import cases_path, settings_path, suite_names
from rubylab_tui.core.workspace.toml_updates import updated_toml

DEFAULT_SUITE = "cases"
_ADDED_TO_A_TAKEN_NAME = "-python"
_LONGEST_STEM = 52
_MARK = "# Written by RubyLab's Python API, which keeps your edits. These hashes show them: {} {}\n"
_MARK_LINE = re.compile(re.escape(_MARK).replace(r"\{\}", "([0-9a-f]+)"))

Writes = dict[Path, tuple[str | None, str | None]]
"""The text that each file holds now and the text that it should get, as `Workspace.write_all` takes them."""


def _hash(text: str) -> str:
    return digest(text)[:12]


@immutable
class _Pair:
    """A TOML file and its data file, as they are now."""

    workspace: Workspace
    path: Path
    text: str | None
    data_path: Path
    data: str | None

    @classmethod
    def read(cls, workspace: Workspace, path: Path, data_path: Path) -> "_Pair":
        return cls(workspace, path, workspace.read(path), data_path, workspace.read(data_path))

    @property
    def _body(self) -> str:
        return _MARK_LINE.sub("", self.text or "", count=1)

    @property
    def _hashes(self) -> tuple[str, str]:
        """The hashes of the settings and of the data as they were written. Those of empty files stand for none."""
        mark = _MARK_LINE.search(self.text or "")
        return (mark[1], mark[2]) if mark else (_hash(""), _hash(""))

    @property
    def has_own_data(self) -> bool:
        """Whether the data file holds something that the API did not write."""
        return self.data is not None and not (
            _MARK_LINE.search(self.text or "") and _hash(self.data) == self._hashes[1]
        )

    def writes(self, settings: dict[str, Json], data: str | None) -> Writes:
        """Returns the writes that give the files these settings and data. A `data` of None keeps the data file.

        If the TOML file has been edited, it also keeps the settings that are not given here.
        """
        label = self.workspace.label(self.path)
        settings_hash, data_hash = self._hashes
        try:
            if _hash(self._body) == settings_hash:
                body = updated_toml("", settings, label)
                settings_hash = _hash(body)
            else:
                replaced = {ALTERNATIVES.get(key) for key in settings}
                kept = {key: value for key, value in parse_toml(self._body, label).items() if key not in replaced}
                body = updated_toml(self._body, kept | settings, label)
        except (TypeError, ValueError):
            raise RubyLabError("a setting cannot be None", where=label, fix="Leave it out instead.") from None
        text = _MARK.format(settings_hash, data_hash if data is None else _hash(data)) + body
        return {self.path: (self.text, text)} | ({} if data is None else {self.data_path: (self.data, data)})


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem[: _LONGEST_STEM + len(_ADDED_TO_A_TAKEN_NAME)]}-{number}" for number in itertools.count(2))


def _differs_only_in_case(name: str, names: Collection[str]) -> bool:
    # On macOS, the two names would be one file.
    return name not in names and name.casefold() in map(str.casefold, names)


def _schema_path(workspace: Workspace, agent: str) -> Path:
    return agent_path(workspace, agent).with_name(f"{agent}.schema.json")


def _is_free_for_a_callable(workspace: Workspace, name: str) -> bool:
    if _differs_only_in_case(name, agent_names(workspace)):
        return False
    path = agent_path(workspace, name)
    if not path.exists():
        return not _schema_path(workspace, name).exists()
    try:
        return parse_toml(workspace.read(path) or "", "").get("harness") == CALLABLE_HARNESS
    except RubyLabError:
        return False


def agent_name_for(workspace: Workspace, wanted: str, taken: Collection[str]) -> str:
    """Names a callable's agent. It gets the wanted name, unless that is in `taken` or is another kind of agent's."""
    is_users = not _is_free_for_a_callable(workspace, wanted)
    names = _numbered(wanted[:_LONGEST_STEM] + _ADDED_TO_A_TAKEN_NAME if is_users else wanted)
    return next(name for name in names if name not in taken and _is_free_for_a_callable(workspace, name))


def agent_writes(
    workspace: Workspace, name: str, label: str, settings: dict[str, Json], schema: Json, usual_schema: Json
) -> Writes:
    """Returns the writes for a callable's agent. With no `schema`, it gets `usual_schema` unless the user wrote one."""
    pair = _Pair.read(workspace, agent_path(workspace, name), _schema_path(workspace, name))
    own = {"harness": CALLABLE_HARNESS, "callable": label, "schema_file": pair.data_path.name}
    if clash := next((key for key in settings if key in (*own, "schema")), None):
        fix = "Give it as schema=." if clash.startswith("schema") else "Remove it."
        raise RubyLabError(f"a callable's settings cannot have '{clash}'", fix=fix)
    if schema is None and pair.has_own_data:
        return pair.writes(own | settings, None)
    return pair.writes(own | settings, to_json(usual_schema if schema is None else schema, indent=2) + "\n")


def _suite_pair(workspace: Workspace, agent: str, name: str) -> _Pair:
    return _Pair.read(workspace, settings_path(workspace, agent, name), cases_path(workspace, agent, name))


def suite_name_for(workspace: Workspace, agent: str, wanted: str | None) -> str:
    """Returns the name for a list of cases. A suite whose cases the user has written or edited is never chosen."""

    def is_free(name: str) -> bool:
        is_near = _differs_only_in_case(name, suite_names(workspace, agent))
        return not (is_near or _suite_pair(workspace, agent, name).has_own_data)

    if wanted and not is_free(wanted):
        raise RubyLabError(
            "this suite has cases that were written or edited by hand, and the given cases would replace them",
            where=workspace.label(cases_path(workspace, agent, wanted)),
            fix=f"Choose another suite_name. To run that suite, give '{wanted}' in place of the cases.",
        )
    return wanted or next(filter(is_free, _numbered(DEFAULT_SUITE)))


def suite_writes(workspace: Workspace, agent: str, name: str, cases: list[Json], settings: dict[str, Json]) -> Writes:
    return _suite_pair(workspace, agent, name).writes(settings, "".join(f"{to_json(case)}\n" for case in cases))
