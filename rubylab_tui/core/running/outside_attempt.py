"""An attempt outside any run: a try, a question to a judge, or a rewrite."""

import contextlib
from collections.abc import Callable, Iterator

from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.running.access import ProviderAccess
from rubylab_tui.core.running.attempt import Attempt
from rubylab_tui.core.store.outside_calls import OutsideCalls


class OutsideAttempt(Attempt):
    """An attempt that notes each call on disk before it is sent. Call `record_calls` however the attempt ends."""

    def __init__(self, access: ProviderAccess, outside_calls: OutsideCalls, test_data: object = None) -> None:
        super().__init__(access, test_data=test_data)
        self._outside_calls = outside_calls
        self._under_way: list[Call] = []

    @contextlib.contextmanager
    def calling(self, model: str | None) -> Iterator[None]:
        call = Call(model=model, role=self._role, stage=self._stage, abandoned=True)
        self._under_way.append(call)
        self._note_calls()
        try:
            yield
        finally:
            self._under_way.remove(call)
            self._note_calls()

    def spend(self, call: Call) -> None:
        super().spend(call)
        self._note_calls()

    def ledger(self) -> Callable[[Call], None]:
        def charge(call: Call) -> None:
            self.calls.append(call)
            self._note_calls()

        return charge

    async def record_calls(self) -> None:
        """Adds the attempt's calls to the ledger."""
        await self._outside_calls.record(self.calls)

    def _note_calls(self) -> None:
        self._outside_calls.note([*self.calls, *self._under_way])
