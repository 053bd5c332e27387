"""A change to a few cases touches only their lines, parses only them, and keeps only them in the trash."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.importing.merge import MergeMode
from rubylab_tui.core.lab.editing.case_changes import save_change, spliced
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.imports import Imports
from rubylab_tui.core.workspace import case_reader, case_writing
from rubylab_tui.core.workspace.case_lines import parse_cases
from tests.support.bench import cases, run
from tests.support.importing import preview_of

ODD = (
    b'\xef\xbb\xbf{ "input":"caf\\u00e9",  "id":7 }\r\n'
    b"\r\n"
    b'{"input": "no id", "expected_output": {"n": 1.50}}\r\n'
    b'{"id": "first", "id": "second", "input": "two ids"}\r\n'
    b'{"id":"last","input":"no ending"}'
)


@pytest.fixture
def files(bench):
    files = SuiteFiles(bench.workspace, "bot", "smoke")
    files.cases.parent.mkdir(parents=True, exist_ok=True)
    files.cases.write_bytes(ODD)
    return files


@pytest.fixture
def parsed(monkeypatch):
    """The inputs of the cases that are parsed and checked from here on."""
    inputs, parse = [], case_reader.parse_case

    def noting(source, where):
        inputs.append(json.loads(source)["input"])
        return parse(source, where)

    monkeypatch.setattr(case_reader, "parse_case", noting)
    return inputs


def fresh(files):
    return parse_cases(files.workspace.read(files.cases), "")


def in_trash(bench):
    return [path.read_bytes() for path in bench.root.glob(".rubylab/trash/*/*.jsonl")]


@pytest.mark.parametrize("number", range(4))
def test_a_deleted_line_goes_to_the_trash_alone_and_comes_back_byte_for_byte(bench, files, number):
    line = [line for line in ODD[3:].splitlines(keepends=True) if line.strip()][number]
    undo = files.delete_cases({fresh(files)[number].id})
    assert (files.cases.read_bytes(), in_trash(bench)) == (ODD.replace(line, b""), [line])
    undo.apply()
    assert files.cases.read_bytes() == ODD


def test_new_lines_take_the_files_line_ending_and_leave_the_others_alone(files):
    files.save_case(Case(id="7", input="edited"), replacing=fresh(files)[0])
    files.save_case(Case(id="new", input="added"))
    edited = ODD.replace(b'{ "input":"caf\\u00e9",  "id":7 }', b'{"id": "7", "input": "edited"}')
    assert files.cases.read_bytes() == edited + b'\r\n{"id": "new", "input": "added"}\r\n'


def test_true_in_place_of_one_is_a_change(files):
    one, _ = files.save_case(Case(id="n", input="x", expected_output=1))
    files.save_case(replace(one, expected_output=True), replacing=one)
    assert fresh(files)[-1].expected_output is True


@pytest.mark.parametrize("seed", range(4))
def test_duplicates_keep_their_ids_through_any_changes_and_their_undoing(bench, files, seed):
    chance = random.Random(seed)
    bench.suite([{"input": chance.choice("ab"), "tags": [str(number)]} for number in range(10)])
    reader, history = files.reader, []
    for _ in range(4):
        before = fresh(files)
        chosen = {case.id for case in chance.sample(before, 2)}
        if chance.random() < 0.7:
            history.append((before, files.delete_cases(chosen)))
            assert fresh(files) == tuple(case for case in before if case.id not in chosen)
        else:
            history.append((before, files.clone_cases(chosen)))
            assert tuple(case for case in fresh(files) if case in before) == before
        assert tuple(reader.read()[1].values()) == fresh(files)
    for before, undo in reversed(history):
        undo.apply()
        assert fresh(files) == before
    files.change_cases(lambda existing: existing[::-1])
    assert fresh(files) == history[0][0][::-1]


def test_an_edit_made_before_or_during_a_save_is_never_overwritten(bench, files, monkeypatch):
    index = files.reader.index()
    for edited in (ODD + b"\n", ODD.replace(b"no id", b"NO ID"), ODD.replace(b"caf", b"CAF")):
        files.cases.write_bytes(edited)
        with pytest.raises(ChangedMeanwhileError):
            save_change(index, spliced(index, {0: []}))
        assert files.cases.read_bytes() == edited

    def edit_meanwhile(content):
        files.cases.write_bytes(ODD + b"\n\n")

    files.cases.write_bytes(ODD)
    monkeypatch.setattr(case_writing, "content_checksum", edit_meanwhile)
    with pytest.raises(ChangedMeanwhileError):
        save_change(index, spliced(index, {4: [Case(id="last", input="mine")]}))
    assert files.cases.read_bytes() == ODD + b"\n\n"
    assert (list(files.cases.parent.glob(".*")), in_trash(bench)) == ([], [])


def test_deleted_cases_go_back_beside_their_neighbours(bench, files):
    bench.suite(cases(7))
    undo = files.delete_cases({"c0", "c2", "c3", "c5"})
    bench.suite([{"id": "new", "input": "x"}, *(line for line in bench.lines() if line["id"] != "c4")])
    undo.apply()
    assert [line["id"] for line in bench.lines()] == ["new", "c0", "c1", "c2", "c3", "c5", "c6"]


def test_a_case_that_was_put_back_by_hand_counts_as_restored(bench, files):
    bench.suite(lines := cases(4))
    deletion = files.delete_cases({"c1", "c2"})
    _, edit = files.save_case(Case(id="c0", input="edited"), replacing=fresh(files)[0])
    bench.suite([lines[0], lines[3], lines[1] | {"input": "another"}])
    edit.apply()
    with pytest.raises(RubyLabError, match="now has the id 'c1'"):
        deletion.apply()
    files.cases.write_text("\n".join(json.dumps(lines[each], separators=(" ,", ":")) for each in (0, 3, 1)))
    deletion.apply()
    assert bench.lines() == [lines[each] for each in (0, 2, 3, 1)]


@pytest.mark.parametrize("new_id", ["7", "renamed"])
def test_an_edit_keeps_the_old_line_and_can_be_undone(bench, files, new_id):
    case, undo = files.save_case(Case(id=new_id, input="edited"), replacing=fresh(files)[0])
    assert files.save_case(case, replacing=case) == (case, None)
    assert in_trash(bench) == [ODD[3:].splitlines(keepends=True)[0]]
    undo.apply()
    assert files.cases.read_bytes() == ODD


def test_undoing_says_so_if_the_trash_was_emptied(bench, files):
    undo = files.delete_cases({"last"})
    shutil.rmtree(bench.root / ".rubylab/trash")
    with pytest.raises(RubyLabError, match="no longer in the trash"):
        undo.apply()
    assert len(fresh(files)) == 3


async def test_accepting_parses_and_keeps_only_the_accepted_case(bench, lab, parsed):
    bench.suite([line | {"expected_output": {"intent": "wrong"}} for line in cases(3)])
    done, results = await run(lab)
    old = bench.lines()[1]
    await lab.labelling.accept(done, results[1])
    assert (parsed, [json.loads(content) for content in in_trash(bench)]) == ([old["input"]], [old])
    assert next(bench.root.glob(".rubylab/trash/*/README.txt")).read_text().endswith("line 2, id c1: replaced\n")


async def test_loading_again_parses_only_the_lines_that_changed(files, lab, parsed):
    before = (await lab.catalog.suite("bot", "smoke")).cases
    parsed.clear()
    files.delete_cases({"7"})
    files.cases.write_bytes(files.cases.read_bytes().replace(b"no ending", b"by hand"))
    after = (await lab.catalog.suite("bot", "smoke")).cases
    assert (parsed, after, after[0] is before[1]) == (["by hand"], fresh(files), True)


def test_an_import_changes_only_its_own_lines(bench, files):
    Imports(bench.workspace).commit(preview_of(bench, "message,intent\na,1\nb,2\nc,3\n"))
    before = files.cases.read_bytes()
    assert before.startswith(ODD + b"\r\n")
    assert in_trash(bench) == []
    preview = preview_of(bench, "message,intent\nc,3\nd,4\na,changed\n", merge_mode=MergeMode.SYNC)
    undo = Imports(bench.workspace).commit(preview)
    assert fresh(files) == tuple(preview.merge.cases)
    assert [json.loads(line)["input"] for line in in_trash(bench)[0].splitlines()] == ["a", "b"]
    undo.apply()
    assert files.cases.read_bytes() == before


def test_a_broken_suite_can_be_replaced_and_brought_back(bench, files):
    files.cases.write_bytes(broken := b'{"id": "a", "input": \n\n\xff\n')
    undo = Imports(bench.workspace).commit(preview_of(bench, "message,intent\na,1\n", merge_mode=MergeMode.REPLACE))
    assert [case.input for case in fresh(files)] == ["a"]
    undo.apply()
    assert files.cases.read_bytes() == broken
