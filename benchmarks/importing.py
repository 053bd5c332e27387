"""Time and memory of an import as the table grows, and how the import screen answers keys meanwhile.

uv run python -m benchmarks.importing
"""

import csv
import datetime
import os
import statistics
import tempfile
import time
from pathlib import Path

import xlsxwriter

from tests.support.bench import Bench
from tests.support.importing import TEXT, fields
from tests.support.server import Server
from tests.support.terminal import terminal

SIZES = (10_000, 100_000)
INTENTS = ["delivery", "refund", "payment"]
SCHEMA = fields(
    intent={"enum": INTENTS}, amount={"type": "number"}, urgent={"type": "boolean"}, due=TEXT | {"format": "date"}
)


def rows(count: int):
    yield ["message", "intent", "amount", "urgent", "due"]
    for number in range(count):
        due = datetime.date(2026, 1, 1) + datetime.timedelta(number % 365)
        yield [f"Где мой заказ номер {number}? Жду уже неделю", INTENTS[number % 3], number / 4, number % 2 == 0, due]


def write(path: Path, count: int) -> None:
    if path.suffix == ".csv":
        with path.open("w", encoding="cp1251", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows(count))
        return
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows(count)):
            sheet.write_row(number, 0, row)


def measure(bench: Bench, *arguments: str) -> str:
    began = time.perf_counter()
    with bench.spawn(*arguments) as process:
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.stderr.read()
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def keys_while_reading(bench: Bench, name: str) -> str:
    delays = []
    with terminal(bench.root) as screen:
        screen.run(then="i Import")
        screen.press("-l", f"i{name}\r", then="░")
        while "░" in screen.text():
            for key, shows in (("F1", True), ("F1", False)):
                began = time.perf_counter()
                screen.press(key)
                while ("Help ─" in screen.text()) != shows:
                    pass
                delays.append(time.perf_counter() - began)
            time.sleep(0.5)
    return f"{len(delays)} presses, median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server:
        bench = Bench(Path(folder), server)
        bench.agent(schema=SCHEMA)
        for suffix in ("csv", "xlsx"):
            for count in SIZES:
                name = f"t{count}.{suffix}"
                write(bench.root / name, count)
                print(f"{name}: import {measure(bench, 'import', 'bot', name, name)}", end="; ")
                print(f"sync {measure(bench, 'sync', 'bot', name)}")
            for path in (bench.root / "suites/bot").iterdir():
                path.unlink()
            print(f"opening and closing help while {name} is read: {keys_while_reading(bench, name)}")


if __name__ == "__main__":
    main()
