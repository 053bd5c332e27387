"""Finds the files in environments/NAME/, and reads and edits its environment.toml."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from zoneinfo import available_timezones

import tomlkit
from pydantic import AfterValidator, BeforeValidator, Field

from rubylab_tui.core.domain.environment import EnvironmentConfig, Mask, Pad, RestoreRules
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import NAME, check_name
from rubylab_tui.core.domain.shift import DateEncoding, Step, span_seconds
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.workspace.config import Config, Pointer, check_toml, parse_toml
from rubylab_tui.core.workspace.root import Workspace


def _dotted(table: Json, *, values_are_tables: bool = False) -> Json:
    """Joins nested tables into dotted names, because TOML reads `Invoice.Total = ...` as a table inside a table.

    With `values_are_tables`, the values are tables too, as in `[pad.SERVER.TOOL]`. Joining then stops at the first
    table that holds something other than tables.
    """
    if not isinstance(table, dict):
        return table
    flat: dict[str, Json] = {}
    for name, value in table.items():
        is_nested = isinstance(value, dict)
        if is_nested and values_are_tables:
            is_nested = all(isinstance(each, dict) for each in value.values())
        if is_nested:
            inner = _dotted(value, values_are_tables=values_are_tables)
            flat |= {f"{name}.{key}": child for key, child in inner.items()}
        else:
            flat[name] = value
    return flat


def _span(text: str) -> str:
    # This raises if the text is not a valid span of time.
    span_seconds(text)
    return text


def _zone(name: str) -> str:
    if name != "UTC" and name not in available_timezones():
        raise ValueError(f"should be a time zone, such as Europe/Berlin, not '{name}'")
    return name


def _no_password(url: str) -> str:
    if re.search(r"(?i)://[^/:]*:(?!\$\{)[^@]*@|password\s*=(?!\s*\$\{)", url):
        raise ValueError("holds a password: put the URL in .env, and name its variable, as in ${TRIALS_URL}")
    return url


def _storage(place: str) -> str:
    if "://" in place and not place.startswith("s3://"):
        raise ValueError("should be a folder or an s3:// address")
    return _no_password(place)


_Span = Annotated[str, AfterValidator(_span)]
_Encoding = Annotated[DateEncoding, Field(strict=False)]
_JOIN_DOTTED_NAMES = BeforeValidator(lambda table: _dotted(table))


class _PadConfig(Config):
    by: _Span
    time: str
    rows: Pointer = ""
    start: str | None = None
    end: str | None = None
    includes_end: bool = False
    sql: str | None = None
    written: _Encoding = DateEncoding.TEXT


def _has_bounds_or_sql(pad: _PadConfig) -> _PadConfig:
    if bool(pad.sql) == bool(pad.start or pad.end):
        raise ValueError("needs the names of the tool's start and end arguments, or else of its sql argument")
    return pad


class _FileConfig(Config):
    as_of: str | None = None
    tables: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)
    storage: Annotated[str, AfterValidator(_storage)] | None = None
    server: Annotated[str, AfterValidator(_no_password)] | None = None
    step: Annotated[Step, Field(strict=False)] = Step.SECOND
    zone: Annotated[str, AfterValidator(_zone)] = "UTC"
    exempt: list[str] = Field(default_factory=list)
    pseudonyms: bool = True
    where: Annotated[dict[str, str], _JOIN_DOTTED_NAMES] = Field(default_factory=dict)
    windows: Annotated[dict[str, _Span], _JOIN_DOTTED_NAMES] = Field(default_factory=dict)
    links: Annotated[dict[str, str], _JOIN_DOTTED_NAMES] = Field(default_factory=dict)
    people: Annotated[dict[str, Annotated[Mask, Field(strict=False)]], _JOIN_DOTTED_NAMES] = Field(default_factory=dict)
    inside: Annotated[dict[str, _Encoding], _JOIN_DOTTED_NAMES] = Field(default_factory=dict)
    pad: Annotated[
        dict[str, Annotated[_PadConfig, AfterValidator(_has_bounds_or_sql)]],
        BeforeValidator(lambda table: _dotted(table, values_are_tables=True)),
    ] = Field(default_factory=dict)


@immutable
class EnvironmentFiles:
    """The files of one environment: the settings that the user writes, the manifest and the data."""

    workspace: Workspace
    name: str

    def __post_init__(self) -> None:
        check_name(self.name, "an environment")

    @property
    def folder(self) -> Path:
        return self.workspace.root / "environments" / self.name

    @property
    def settings(self) -> Path:
        return self.folder / "environment.toml"

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def recording(self) -> Path:
        return self.data / "recording.json"

    @property
    def recorded_servers(self) -> Path:
        """The file that names the recorded tool servers. Unlike the recording, it is kept in git."""
        return self.folder / "recorded.toml"

    @property
    def masking_memory(self) -> Path:
        """The file of keyed hashes that gives a person the same pseudonym in the slice and in the recording."""
        return self.data / "people.hashes"

    def require(self, where: str = "") -> None:
        """Raises `RubyLabError` if the environment does not exist. `where` is the file that names it."""
        if not self.folder.is_dir():
            fix = suggest(
                self.name,
                environment_names(self.workspace),
                otherwise="Make it with `rubylab env slice` or `rubylab env record`.",
            )
            raise RubyLabError(f"there is no environment '{self.name}'", where=where, fix=fix)

    def text(self) -> str | None:
        return self.workspace.read(self.settings)

    def load_config(self, text: str | None = None) -> EnvironmentConfig:
        """Returns the environment's settings, read from `text` if it is given and otherwise from the file."""
        if text is None:
            text = self.text() or ""
        config = check_toml(_FileConfig, text, self.workspace.label(self.settings))
        pads = {
            name: Pad(seconds=span_seconds(pad.by), **pad.model_dump(exclude={"by"}))
            for name, pad in config.pad.items()
        }
        return EnvironmentConfig(
            rules=RestoreRules(
                step=config.step,
                zone=config.zone,
                exempt=tuple(config.exempt),
                inside=config.inside,
                pads=pads,
                server=config.server,
            ),
            tables=tuple(config.tables),
            exclude=tuple(config.exclude),
            windows={name: span_seconds(span) for name, span in config.windows.items()},
            **config.model_dump(include={"as_of", "storage", "where", "links", "people", "pseudonyms"}),
        )

    def with_settings(self, given: Mapping[str, Json]) -> str:
        """Returns the file's text with these settings in it.

        A table is merged with the one that is there. So is `exclude`, so that nothing that was left out comes back.
        """
        text = self.text() or ""
        # The result is unused. For invalid TOML, `parse_toml` raises a clearer error than tomlkit does.
        parse_toml(text, self.workspace.label(self.settings))
        document = tomlkit.parse(text)
        for key, value in given.items():
            if isinstance(value, dict):
                document[key] = _dotted(document.unwrap().get(key, {})) | value
            elif key == "exclude" and isinstance(saved := document.unwrap().get(key), list):
                document[key] = list(dict.fromkeys([*saved, *value]))
            else:
                document[key] = value
        return tomlkit.dumps(document)

    def place_of_data(self, config: EnvironmentConfig) -> str:
        """Returns the folder or the s3:// address that holds the slice's tables."""
        storage = config.storage or "data"
        return storage if storage.startswith("s3://") else str(self.folder / Path(storage).expanduser())


def environment_names(workspace: Workspace) -> list[str]:
    found = (path.name for path in (workspace.root / "environments").glob("*/") if path.is_dir())
    return sorted(filter(NAME.fullmatch, found), key=str.casefold)
