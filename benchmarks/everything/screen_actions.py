"""Presses every shortcut on every screen, and measures how long each takes and how long it holds the screens' thread.

uv run python -m benchmarks.everything.screen_actions WORKSPACE [--only run compare] [--stacks]

It changes the workspace, so give it a copy. That needs an agent `bot` on a mock model, with a suite `smoke` and its
runs 1 and 2. A place that needs more, such as an experiment or the agent `reviewer`, is reported if it is missing.
"""

import argparse
import asyncio
import contextlib
import gc
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from benchmarks.everything.loop_holds import Holds

LIMIT_SECONDS = 0.1
_PATIENCE_SECONDS = 600
_SEARCHED_FOR = "late 7"
_SIDE_CASES = 100


def measure(root: Path) -> Iterator[tuple[str, float, float]]:
    """Yields each action's name, its seconds, and the longest that it kept the screens' thread from answering."""
    for line in _lines(root):
        if "seconds" in line:
            yield line["name"], line["seconds"], max(line["callback"], line["busy_gap"])


def _lines(root: Path, more: Sequence[str] = ()) -> Iterator[dict]:
    """Drives the app in a process of its own. That has no API keys, so it can call only the workspace's mock."""
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    words = [sys.executable, "-m", __spec__.name, str(root), "--drive", *more]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=variables | {"RUBYLAB_TRUST": "1"}, text=True) as child:
        yield from map(json.loads, child.stdout)
    assert child.returncode == 0, "the app crashed"


def _report(**line: object) -> None:
    print(json.dumps(line), file=sys.__stdout__, flush=True)


class UnreachableError(Exception):
    """The workspace lacks what a place needs."""


class Driver:
    """Presses keys in the app, and waits for all that each one starts."""

    def __init__(self, app, holds: Holds) -> None:
        self.app, self.lab, self.holds = app, app.lab, holds
        self.covered: set[tuple[str, str]] = set()
        self._files = itertools.count()

    @contextlib.asynccontextmanager
    async def timing(self, name: str) -> AsyncIterator[None]:
        self.holds.reset()
        began, cpu = time.perf_counter(), time.process_time()
        yield
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
        # The drawing comes a frame later.
        await asyncio.sleep(0.03)
        holds = {kind: getattr(self.holds, kind) for kind in ("callback", "gap", "busy_gap")}
        _report(name=name, seconds=seconds, cpu=cpu, **holds)

    @property
    def refusal(self) -> str | None:
        screen = self.app.screen
        return screen.message if getattr(screen, "_title", "") == "That did not work" else None

    def _is_busy(self) -> bool:
        screen = self.app.screen
        workers = [each for each in self.app.workers if each.group != "poll" and each.node is not self.app]
        on_top = [each for each in workers if screen in each.node.ancestors_with_self and not each.is_finished]
        is_loading = not getattr(screen, "loaded", True)
        if self.lab.control.live:
            # The screen of a live run never stops reading and sorting.
            on_top = [each for each in on_top if each.group == "jobs"]
        elif hasattr(screen, "loaded"):
            is_loading |= screen._loading.locked()
        return bool(on_top) or not screen.is_mounted or is_loading

    async def settle(self) -> None:
        assert self.app.is_running, "the app crashed"
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await self.app.typeahead.keys.join()
            quiet = 0
            while quiet < 3:
                await asyncio.sleep(0.004)
                quiet = 0 if self._is_busy() else quiet + 1

    async def press(self, *keys: str) -> None:
        from textual import events

        for key in keys:
            character = " " if key == "space" else key if len(key) == 1 else None
            name = {"/": "slash", "?": "question_mark", "esc": "escape"}.get(key, key if character else key.lower())
            self.app.typeahead.keys.put_nowait(events.Key(name, character))
        await self.settle()

    async def step(self, step: str) -> None:
        """Takes one of the steps that `screen_places` describes."""
        from rubylab_tui.core.lab import live_work

        screen, rest = self.app.screen, step[1:]
        if step == "wait":
            await live_work.wait_for_all(self.lab)
            await screen.reload()
        elif step == "confirm":
            await self.press(*(["right", "enter"] if hasattr(screen, "message") else []))
        elif step == "*":
            for _ in screen.rows.shown[:1]:
                screen.rows.marks = set(map(screen.rows._identity, screen.rows.shown))
        elif step[0] == "#":
            if not screen.query(step):
                raise UnreachableError(f"There is no {step}.")
            screen.query_one(step).focus()
        elif step[0] == "@":
            if not hasattr(screen, "rows"):
                raise UnreachableError("There is no list.")
            screen.rows.move_to(self._index_of(rest))
        elif step[0] == "=":
            table = "tickets.csv" if (self.lab.workspace.root / "tickets.csv").exists() else "suites/bot/smoke.jsonl"
            await self.press(*{"MODEL": self.lab.agents.load("bot").model, "TABLE": table}.get(rest, rest))
        else:
            await self.press(step)
        await self.settle()
        if self.refusal:
            raise UnreachableError(self.refusal)

    def _index_of(self, name: str) -> int:
        for index, row in enumerate(self.app.screen.rows.shown):
            if row.experiment if name == "experiment" else str(getattr(row, "name", None) or row.id) == name:
                return index
        raise UnreachableError(f"There is no {name}.")

    async def go_to(self, place, *, is_timed: bool) -> None:
        await self.close_down_to(self.app.screen_stack[1])
        await self.stop_live_work()
        *earlier, last = place.steps.split()
        for step in earlier:
            await self.step(step)
        async with self.timing(f"{place.name}: open") if is_timed else contextlib.nullcontext():
            await self.step(last)

    async def close_down_to(self, screen) -> None:
        while screen in self.app.screen_stack[:-1]:
            self.app.screen.dismiss()
            await self.settle()

    async def stop_live_work(self) -> None:
        from rubylab_tui.core.lab import live_work

        live_work.cancel_all(self.lab)
        await live_work.wait_for_all(self.lab)

    async def try_place(self, place) -> None:
        from benchmarks.everything.screen_places import NEVER_PRESSED, SCOPES_OF_WIDGETS
        from rubylab_tui.keys import shortcuts_of

        undos = len(self.app.undos)
        await self.go_to(place, is_timed=True)
        screen = self.app.screen
        if not hasattr(screen, "SCOPES"):
            raise UnreachableError("A dialog is in the way.")
        scopes = (*screen.SCOPES, *(SCOPES_OF_WIDGETS if hasattr(screen, "rows") else ()))
        shortcuts = {each.shown: each for each in shortcuts_of(*scopes)}
        # Going back comes last, so that the screen need not be opened again.
        for key in place.only.split() or sorted(shortcuts, key=lambda key: key == "esc"):
            if key not in shortcuts or shortcuts[key].action in NEVER_PRESSED:
                continue
            if screen is not self.app.screen:
                await self.go_to(place, is_timed=False)
                screen = self.app.screen
            await self._try(place, shortcuts[key], scopes)
        await self.close_down_to(self.app.screen_stack[1])
        await self._undo_down_to(undos, place.name)

    async def _try(self, place, shortcut, scopes) -> None:
        from rubylab_tui.keys import SHORTCUTS

        screen, undos = self.app.screen, len(self.app.undos)
        focused = screen.focused
        name = f"{place.name}: {shortcut.shown} {shortcut.action}"
        async with self.timing(name):
            await self.press(shortcut.shown)
            await self._finish(shortcut.action)
        if self.refusal:
            _report(name=name, refused=self.refusal)
        else:
            self.covered |= {(scope, shortcut.shown) for scope in scopes if shortcut in SHORTCUTS[scope]}
        if self.app.screen is not screen and screen in self.app.screen_stack:
            async with self.timing(f"{name}, and back"):
                await self.close_down_to(screen)
        if not place.is_live:
            await self.stop_live_work()
        await self._undo_down_to(undos, name)
        if screen is self.app.screen and not place.only:
            screen.set_focus(focused)
            if shortcut.action == "mark":
                screen.rows.unmark()
            if "@" in (last := place.steps.split()[-1]):
                await self.step(last)

    async def _finish(self, action: str) -> None:
        """Types what the action asks for. Any other question is left unanswered, so that no large run starts."""
        screen = self.app.screen
        if action == "search" and screen.rows.shown:
            await self.press(*_SEARCHED_FOR, "enter")
            await self.press("esc")
        elif action in ("write", "pack", "note") and hasattr(screen, "_accept"):
            field = screen.query_one("Input")
            field.value = f"{os.getpid()}-{next(self._files)}-{field.value}"
            await self.press("enter")

    async def _undo_down_to(self, count: int, name: str) -> None:
        while (left := len(self.app.undos)) > count:
            from rubylab_tui.screens.base import LabScreen

            async with self.timing(f"{name}, and undo"):
                LabScreen.action_undo(self.app.screen)
                await self.settle()
            if len(self.app.undos) == left:
                self.app.undos.pop()
                await self.press("esc")

    def report_uncovered(self) -> None:
        from benchmarks.everything.screen_places import NEVER_PRESSED
        from rubylab_tui.keys import SHORTCUTS

        for scope, shortcuts in SHORTCUTS.items():
            for each in shortcuts:
                if (scope, each.shown) not in self.covered:
                    why = NEVER_PRESSED.get(each.action, "it applied in no place")
                    _report(name=f"{scope}: {each.shown} {each.action}", uncovered=why)


def _write_inputs(root: Path) -> None:
    """Writes a suite to label, traces to import, and a pack from a colleague."""
    from tests.support.trace_files import as_json, chat, said

    traces = as_json(*(chat([said("user", f"Order {number}")], "Shipped") for number in range(_SIDE_CASES)))
    (root / "traces.json").write_bytes(traces)
    shutil.copy(
        Path(__file__).parents[2] / "tests/core/packs/fixtures/1/experiment.rubylab", root / "colleague.rubylab"
    )
    with (root / "suites/bot/smoke.jsonl").open() as lines:
        cases = [{"input": json.loads(line)["input"]} for line in itertools.islice(lines, _SIDE_CASES)]
    (root / "suites/bot/unlabelled.jsonl").write_text("\n".join(map(json.dumps, cases)))


async def _drive(root: Path, only: Sequence[str], *, prints_stacks: bool) -> None:
    from benchmarks.everything.screen_places import PLACES
    from rubylab_tui.app import RubyLabApp
    from rubylab_tui.core.lab.lab import open_lab

    # The command starts the app in this state.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    _write_inputs(root)
    async with open_lab(root) as lab, RubyLabApp(lab).run_test(size=(80, 24), notifications=True) as pilot:
        driver = Driver(pilot.app, Holds(prints_stacks=prints_stacks))
        await driver.settle()
        for place in PLACES:
            if not only or place.name in only:
                try:
                    await driver.try_place(place)
                except UnreachableError as error:
                    _report(name=place.name, uncovered=str(error))
        await driver.stop_live_work()
        if not only:
            driver.report_uncovered()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("root", type=Path)
    parser.add_argument("--only", nargs="+", default=[], help="the names of places in screen_places.py")
    parser.add_argument("--stacks", action="store_true", help="print each thread's stack during a long hold")
    parser.add_argument("--drive", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.drive:
        asyncio.run(_drive(options.root.resolve(), options.only, prints_stacks=options.stacks))
        return
    print(f"{'wall s':>8}{'CPU s':>8}{'callback':>10}{'busy gap':>10}{'wall gap':>10}  (the last three in ms)")
    holds = {}
    for line in _lines(options.root, sys.argv[2:]):
        if "seconds" in line:
            holds[line["name"]] = max(line["callback"], line["busy_gap"], holds.get(line["name"], 0))
            in_ms = "".join(f"{line[kind] * 1000:10.0f}" for kind in ("callback", "busy_gap", "gap"))
            print(f"{line['seconds']:8.2f}{line['cpu']:8.2f}{in_ms}  {line['name']}", flush=True)
        elif "uncovered" in line:
            print(f"Not covered: {line['name']} ({line['uncovered']})", flush=True)
        else:
            print(f"Refused: {line['name']} ({line['refused'][:70]})", flush=True)
    longest = sorted(holds, key=holds.__getitem__, reverse=True)
    over = sum(hold > LIMIT_SECONDS for hold in holds.values())
    print(f"{over} of {len(holds)} actions held the thread for over {LIMIT_SECONDS * 1000:.0f} ms. The longest:")
    for name in longest[:10]:
        print(f"{holds[name] * 1000:8.0f} ms  {name}")


if __name__ == "__main__":
    main()
