"""The functions, types and system tables that a kind of server has. Each has a generated text file beside this one."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable

DUCKDB_TYPES = {
    "t": "VARCHAR",
    "w": "BIGINT",
    "n": "DOUBLE",
    "d": "TIMESTAMPTZ",
    "i": "INTERVAL",
    "b": "BOOLEAN",
    "j": "JSON",
    "a": "VARCHAR[]",
    "o": "VARCHAR",
}
"""A DuckDB type for each kind of value: text, whole number, number, date, interval, boolean, JSON, array and other."""

# The kinds of parameter that take an argument of each DuckDB type. A string or a NULL with no type fits any.
_FITTING_KINDS = (
    (r".*\]", "a"),
    ("JSON", "j"),
    ("VARCHAR", "to"),
    (".*INT(EGER)?(_LITERAL)?", "wn"),
    ("DECIMAL.*|DOUBLE|FLOAT", "n"),
    ("DATE|TIME.*", "d"),
    ("INTERVAL", "i"),
    ("BOOLEAN", "b"),
    ('STRING_LITERAL|"?NULL"?', "twndibjao"),
)
# ClickHouse makes new aggregate functions by adding these to a name, as in sumIf.
_COMBINATOR = re.compile("(If|Array|Map|Distinct|OrNull|OrDefault|ForEach|ArgMin|ArgMax)$")


@immutable
class Signature:
    """One form of a function. Its role is "scalar", "aggregate" or "rows"."""

    role: str
    parameters: str
    """A letter of `DUCKDB_TYPES` for each parameter, or * for any kind. A final + allows more of any kind."""
    result: str

    def takes(self, count: int) -> bool:
        fixed = len(self.parameters.removesuffix("+"))
        return count >= fixed if self.parameters.endswith("+") else count == fixed

    def accepts(self, types: Sequence[str]) -> bool:
        """Whether the function takes arguments of these DuckDB types."""
        pairs = zip(self.parameters.removesuffix("+"), types, strict=False)
        return self.takes(len(types)) and all(kind == "*" or kind in _kinds_for(given) for kind, given in pairs)


def _kinds_for(duckdb_type: str) -> str:
    return next((kinds for pattern, kinds in _FITTING_KINDS if re.fullmatch(pattern, duckdb_type)), "o")


@dataclass(slots=True)
class Catalogue:
    """What one kind of server has built in."""

    dialect: str
    functions: dict[str, list[Signature]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    """The names of ClickHouse's functions that may be written in any case, by their lower case."""
    types: dict[str, str] = field(default_factory=dict)
    """The kind of each type."""
    tables: dict[str, dict[str, str]] = field(default_factory=dict)
    """The kind of each column of each system table."""

    @property
    def knows_parameters(self) -> bool:
        return self.dialect == "postgres"

    def signatures(self, written: str) -> list[Signature]:
        """Returns the forms of the function that a query calls by this name. There are none if the server lacks it."""
        if self.dialect == "postgres":
            return self.functions.get(written.lower(), [])
        if found := self.functions.get(self.spellings.get(written.lower(), written)):
            return found
        base = _COMBINATOR.sub("", written)
        return [each for each in self.signatures(base) if each.role == "aggregate"] if base != written else []


@functools.cache
def catalogue_of(dialect: str) -> Catalogue:
    """Reads the catalogue of "postgres" or "clickhouse"."""
    catalogue = Catalogue(dialect)
    for line in Path(__file__).with_name(f"{dialect}.txt").read_text(encoding="utf-8").splitlines()[1:]:
        what, name, *details = line.split()
        if what == "type":
            catalogue.types[name] = details[0]
        elif what == "any-case":
            catalogue.spellings[name] = details[0]
        elif what == "table":
            catalogue.tables[name] = dict(column.split(":") for column in details)
        else:
            catalogue.functions.setdefault(name, []).append(Signature(what, details[0].removeprefix("-"), details[1]))
    return catalogue
