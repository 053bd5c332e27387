"""Measures the CPU that the screens use while nothing happens. It reads /proc, so it needs Linux."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.terminal import Terminal, terminal

SECONDS = 20


def _cpu_seconds(process: str) -> float:
    """Returns the CPU time of a process and of all its descendants."""
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu_seconds, children))


def _share_of_a_core(screen: Terminal) -> float:
    shell = screen.tmux("display-message", "-p", "#{pane_pid}").strip()
    # A screen goes on loading for a while after it is first drawn.
    time.sleep(SECONDS)
    before = _cpu_seconds(shell)
    time.sleep(SECONDS)
    return (_cpu_seconds(shell) - before) / SECONDS


def measure(root: Path) -> Iterator[tuple[str, float]]:
    with terminal(root) as screen:
        screen.open_suite()
        yield "the suite's runs", _share_of_a_core(screen)
        screen.press("Enter", then="Results (")
        yield "a run", _share_of_a_core(screen)
