"""Reads YAML as a table.

PyYAML's loaders follow YAML 1.1, in which `no` is false, `00123` is 83 and `12:30` is 750, and they set no limit on
what aliases expand to. This module therefore builds the values itself, from the events of PyYAML's parser.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.values import MAX_DEPTH, Json
from rubylab_tui.core.importing import limits
from rubylab_tui.core.importing.csv_reader import decode
from rubylab_tui.core.importing.record_table import Record, UntypedCell, records_in, table_of_records
from rubylab_tui.core.importing.table import Advance, Table, ValueCell

# The parser in C is many times quicker, but not every build of PyYAML has it.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_STANDARD_TAG}str")
_OTHER_TAGS = [_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "timestamp", "seq", "map", "merge")]
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = dict.fromkeys(("true", "True", "TRUE"), True) | dict.fromkeys(("false", "False", "FALSE"), False)
# A number with leading zeros or a plus sign is probably a code or a phone number, so it stays text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,300})(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")


class _Mapping(dict[str, Json]):
    """A mapping that knows the line on which it starts."""

    line: int


@immutable
class _Anchored:
    """A value that has an anchor, with how much each alias of it adds to the file."""

    value: Json
    values: int
    characters: int


def read_yaml(data: bytes, name: str, source: TableSource, advance: Advance) -> Table:
    """Reads a list of records, or a record from each of the file's documents."""
    text, encoding = decode(data, name, source.encoding or json.detect_encoding(data))
    # Each item of the outermost list starts a line with a dash, so a list that is too long need not be parsed.
    limits.check_size(text.count("\n- "), 0, name)
    try:
        documents = list(_Builder(text, name, advance).documents())
    except yaml.MarkedYAMLError as error:
        where = at_line(name, error.problem_mark.line + 1 if error.problem_mark else None)
        fix = "Check the indentation, and put quotes around text that has a colon or starts with a symbol."
        raise RubyLabError(f"this is not valid YAML: {error.problem}", where=where, fix=fix) from None
    except yaml.YAMLError as error:
        raise RubyLabError(f"this is not valid YAML: {str(error).splitlines()[0]}", where=name) from None
    records: list[Record] = []
    notes: tuple[str, ...] = ()
    for document in documents:
        items, document_notes = records_in(document, name, source)
        notes += tuple(note for note in document_notes if note not in notes)
        for item in items:
            try:
                fields = {field: _field_value(value) for field, value in item.items()}
            except ValueError as error:
                raise RubyLabError(str(error), where=at_line(name, getattr(item, "line", None))) from None
            records.append(Record(fields, getattr(item, "line", None), len(records) + 1))
    return table_of_records(records, name, source, encoding, notes)


def _field_value(value: Json) -> Json:
    """Returns a record's field. A scalar keeps its text, so that `1.10` stays as it is in a field for text."""
    if not isinstance(value, UntypedCell):
        return _as_json(value, MAX_DEPTH)
    typed = _scalar(value)
    if isinstance(typed, str):
        return value
    return None if typed is None else ValueCell(value, typed)


def _as_json(value: Json, levels: int) -> Json:
    if isinstance(value, str):
        return _scalar(value) if isinstance(value, UntypedCell) else value
    # Aliases can nest a value more deeply than the text does.
    if levels == 0:
        raise ValueError(f"this is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, list):
        return [_as_json(item, levels - 1) for item in value]
    return {key: _as_json(item, levels - 1) for key, item in value.items()}


def _scalar(text: str) -> Json:
    """Returns the value of a scalar that has no quotes."""
    if text in _NULLS:
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if (number := _NUMBER.fullmatch(text)) and math.isfinite(float(text)):
        return float(text) if number["fraction"] else int(text)
    return str(text)


class _Builder:
    """Builds lists, mappings and text. An alias shares its anchor's value, and counts towards the limits in full."""

    def __init__(self, text: str, name: str, advance: Advance) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._name = name
        self._advance = advance
        self._length = len(text)
        self._anchors: dict[str, _Anchored] = {}
        self._event_count = 0
        self._values = 0
        self._characters = 0

    def documents(self) -> Iterator[Json]:
        """Yields each document that is not empty."""
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent) and (document := self._value(next(self._events), 0)):
                yield document

    def _value(self, event: Any, depth: int) -> Json:
        self._event_count += 1
        if self._event_count % 5000 == 0:
            self._advance("Reading the file", event.start_mark.index / self._length)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(f"the alias *{event.anchor} has no finished anchor before it", event)
            anchored = self._anchors[event.anchor]
            self._count(anchored.values, anchored.characters)
            return anchored.value
        if event.tag and event.tag not in _TEXT_TAGS and event.tag not in _OTHER_TAGS:
            raise self._error(f"the tag {event.tag} cannot be read, because a case holds only plain data", event)
        values_before, characters_before = self._values, self._characters
        value = self._text(event) if isinstance(event, yaml.ScalarEvent) else self._collection(event, depth + 1)
        if event.anchor:
            added = (self._values - values_before, self._characters - characters_before)
            self._anchors[event.anchor] = _Anchored(value, *added)
        return value

    def _text(self, event: Any) -> str:
        self._count(1, len(event.value))
        is_text = event.tag in _TEXT_TAGS if event.tag else bool(event.style)
        return str(event.value) if is_text else UntypedCell(event.value)

    def _collection(self, start: Any, depth: int) -> Json:
        if depth > MAX_DEPTH:
            raise self._error(f"this is nested more than {MAX_DEPTH} levels deep", start)
        self._count(1, 0)
        if isinstance(start, yaml.SequenceStartEvent):
            return [self._value(event, depth) for event in self._until_end()]
        own: dict[str, Json] = {}
        mapping = _Mapping()
        mapping.line = start.start_mark.line + 1
        for event in self._until_end():
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._error("this key is not text. Put quotes around text that starts with { or [", event)
            value = self._value(next(self._events), depth)
            if isinstance(key, UntypedCell) and key == "<<":
                mapping.update(self._merged(value, event))
            elif key in own:
                raise self._error(f"'{key}' is given twice. If a new case starts here, put a dash before it", event)
            else:
                own[str(key)] = value
        mapping.update(own)
        return mapping

    def _merged(self, value: Json, event: Any) -> dict[str, Json]:
        """Returns the fields that a merge key, `<<`, brings in. Of several mappings, the first one wins."""
        merged: dict[str, Json] = {}
        for mapping in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise self._error("only mappings can be merged with <<", event)
            merged.update(mapping)
        return merged

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        limits.check_size(0, self._values, self._name)
        limits.check_unpacked_text(self._characters, self._name)

    def _error(self, problem: str, event: Any) -> RubyLabError:
        return RubyLabError(problem, where=at_line(self._name, event.start_mark.line + 1))
