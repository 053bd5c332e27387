"""Runs the demo and writes the README's picture of it."""

import asyncio
import re
import tempfile
from pathlib import Path

from rubylab_tui.app import RubyLabApp
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.demo import create_demo


async def take(folder: Path) -> str:
    async with open_lab(create_demo(folder)[0]) as lab, RubyLabApp(lab).run_test(size=(80, 24)) as pilot:
        for key in ("enter", "enter", "r"):
            await pilot.pause(1)
            await pilot.press(key)
        await pilot.pause(5)
        await pilot.press("n", "n", "n", "down", "up")
        await pilot.pause(1)
        return pilot.app.export_screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        picture = asyncio.run(take(Path(scratch) / "demo"))
    # The picture should load no font from the network.
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    Path(__file__).with_suffix(".svg").write_text(picture.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas"))
