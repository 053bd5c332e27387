"""Keeps the slice filters that may hold personal data out of git.

Such a filter is saved in .rubylab/filters/, and environment.toml has only a random reference to it, such as
`users = "private:3f9a1c2b7d4e"`. The reference is not valid SQL, so no version of RubyLab can skip the filter.
"""

import contextlib
import secrets
from collections.abc import Iterator, Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from rubylab_tui.core.domain.environment import Manifest, Mask
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.filter_values import is_plainly_harmless, is_plainly_personal, is_private
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.files.atomic import write_atomically
from rubylab_tui.core.workspace.environments import EnvironmentFiles

# These masks do not say that a column identifies people.
_GENERAL_MASKS = (Mask.KEEP, Mask.SCRUB, Mask.FREE_TEXT, Mask.BLANK, "other")


@immutable
class SeparatedSettings:
    """The text of environment.toml that git may take, and the filters that were taken out of it."""

    text: str
    filters: dict[Path, str]

    def save_filters(self) -> None:
        for path, sql in self.filters.items():
            write_atomically(path, sql.encode(), mode=0o600)


def _path(files: EnvironmentFiles, reference: str) -> Path:
    return files.workspace.private / "filters" / f"{reference.removeprefix('private:')}.sql"


def real_filters(files: EnvironmentFiles, where: Mapping[str, str]) -> dict[str, str]:
    """Replaces each reference with its SQL. Raises `RubyLabError` if this machine does not have that."""
    filters = {}
    for table, saved in where.items():
        sql = files.workspace.read(_path(files, saved)) if is_private(saved) else saved
        if sql is None:
            raise RubyLabError(
                f"the filter on {table} is kept out of git, and this machine does not have it",
                where=files.workspace.label(files.settings),
                fix=f'Give it again, with --where "{table}=..." or in place of {saved}. To copy every row, delete it.',
            )
        filters[table] = sql
    return filters


def separate_filters(files: EnvironmentFiles, text: str, manifest: Manifest | None) -> SeparatedSettings:
    """Takes the filters that may hold personal data out of the text for environment.toml. Nothing is written.

    A new filter stays only if it is plainly harmless. One that is in the file already was put there by the user, so
    it stays unless it is plainly personal. `manifest` says which columns are personal.
    """
    saved: dict[str, str] = {}
    # The file on disk may be broken, and about to be fixed by this text.
    with contextlib.suppress(RubyLabError):
        saved = files.load_config().where
    tables = manifest.tables if manifest else ()
    personal = {each.name.casefold() for table in tables for each in table.columns if each.mask not in _GENERAL_MASKS}
    document = tomlkit.parse(text)
    private = {}
    for table, holder, key in list(_entries(document.get("where", {}))):
        sql = str(holder[key])
        may_stay = saved.get(table) == sql or is_plainly_harmless(sql)
        if is_private(sql) or (may_stay and not is_plainly_personal(sql, personal)):
            continue
        reference = saved.get(table, "")
        # The reference is kept when a filter is given again, so that it still works on the other machines.
        if not is_private(reference) or files.workspace.read(_path(files, reference)) not in (None, sql):
            reference = f"private:{secrets.token_hex(6)}"
        holder[key] = reference
        private[_path(files, reference)] = sql
    return SeparatedSettings(tomlkit.dumps(document) if private else text, private)


def _entries(table: MutableMapping[str, Any], prefix: str = "") -> Iterator[tuple[str, MutableMapping[str, Any], str]]:
    """Yields each filter's table name, with the TOML table and the key that hold it. `app.users = ...` is nested."""
    for key, value in table.items():
        if isinstance(value, MutableMapping):
            yield from _entries(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", table, key
