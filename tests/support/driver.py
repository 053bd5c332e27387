"""Drives the screens as a user does: by keys, and by what is drawn."""

from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from rubylab_tui.app import RubyLabApp
from tests.support.bench import until


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *texts):
        def shows_all():
            shown = self.screen() if texts else ""
            return all(text in shown for text in texts)

        try:
            await until(shows_all, 20)
        except AssertionError:
            raise AssertionError(f"{texts} never showed on\n{self.screen()}") from None

    async def misses(self, text):
        await until(lambda: text not in self.screen(), 20)

    async def press(self, *keys, then=()):
        await self.type(keys)
        await self.sees(*([then] if isinstance(then, str) else then))

    async def type(self, keys):
        """Presses each key, and lets the app go idle after it. In a text, the app goes idle only at the end."""
        if isinstance(keys, str):
            for character in keys[:-1]:
                self.app.post_message(events.Key(_character_to_key(character), character))
            keys = keys[-1:]
        await self.pilot.press(*keys)
        await self.app.typeahead.keys.join()

    async def burst(self, *keys, then=()):
        """Sends the keys all at once, as a slow connection does."""
        for key in keys:
            character = " " if key == "space" else key if len(key) == 1 else None
            self.app.typeahead.keys.put_nowait(events.Key(key, character))
        await self.app.typeahead.keys.join()
        await self.sees(*([then] if isinstance(then, str) else then))

    async def fill(self, field, text):
        self.app.screen.query_one(f"#{field}").focus()
        await self.pilot.pause()
        await self.type(text)

    async def open_suite(self):
        await self.sees("Test suites")
        await self.press("enter", then="Latest pass rate")
        await self.press("enter", then=("─ Runs", "─ Cases"))
        await self.misses("Loading")


@asynccontextmanager
async def using(lab, size=(80, 24)):
    async with RubyLabApp(lab).run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await until(lambda: getattr(pilot.app.screen, "loaded", False))
        yield user
