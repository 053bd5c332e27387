"""Opens the screens, and looks after the runs that are live when they close."""

import asyncio
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

from rubylab_tui.cli.common import say, with_lab
from rubylab_tui.cli.terminal import fork_behind_a_front, outlive_the_terminal
from rubylab_tui.core.workspace.root import Workspace

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab


def run_screens(workspace: Workspace) -> int:
    give_the_shell_back = fork_behind_a_front()
    outlive_the_terminal()
    return with_lab(workspace, lambda lab: _run(lab, give_the_shell_back))


async def _run(lab: "Lab", give_the_shell_back: Callable[[], None]) -> int:
    from rubylab_tui.app import RubyLabApp

    app, loop = RubyLabApp(lab), asyncio.get_running_loop()

    def stop() -> None:
        lab.control.cancel_live()
        app.exit()

    def interrupt() -> None:
        # While an editor has the terminal, Ctrl-C is meant for the editor.
        if not app.in_editor:
            stop()

    handlers = {signal.SIGHUP: app.exit, signal.SIGTERM: stop, signal.SIGINT: interrupt}
    for number, handler in handlers.items():
        loop.add_signal_handler(number, handler)
    try:
        await app.run_async()
    finally:
        # Whatever closed the screens, a crash included, is no reason to stop paid work.
        if live := lab.control.live:
            numbers = ", ".join(map(str, live))
            say(f"Still running in the background: run {numbers}. Open rubylab to watch, or `rubylab cancel RUN`.")
            loop.add_signal_handler(signal.SIGHUP, lambda: None)
            loop.add_signal_handler(signal.SIGTERM, lab.control.cancel_live)
            give_the_shell_back()
            await lab.control.wait_for_all()
    return app.return_code or 0
