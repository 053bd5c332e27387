"""Starts and stops runs."""

import asyncio

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Plan, RunOptions, RunStatus
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.running.plan import make_plan
from rubylab_tui.core.running.runner import Runner, Tried
from rubylab_tui.core.store import changes
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import Workspace


class Control:
    def __init__(self, workspace: Workspace, store: Store, history: History, failures: dict[int, str]) -> None:
        self._workspace = workspace
        self._store = store
        self._history = history
        self._runner = Runner(workspace, failures)

    @property
    def live(self) -> list[int]:
        """The runs that this process is carrying out."""
        return self._runner.live

    async def plan(self, agent: str, suite: str, options: RunOptions) -> Plan:
        return await asyncio.to_thread(make_plan, self._workspace, agent, suite, options)

    async def start(self, plan: Plan) -> int:
        return await self._runner.start(plan)

    async def wait(self, run_id: int, seconds: float | None = None) -> bool:
        """Whether a run of this process has ended, after waiting at most that long for it."""
        return await self._runner.wait(run_id, seconds)

    async def try_message(self, agent: str, message: Json) -> Tried:
        return await self._runner.try_message(load_agent(self._workspace, agent), message)

    async def cancel(self, run_id: int) -> None:
        """Asks whichever process owns the run."""
        run = await self._history.run(run_id)
        if run.status is not RunStatus.RUNNING:
            raise RubyLabError(f"run {run_id} is {run.status}, so there is nothing to cancel")
        await self._store.write(changes.update_run, run_id, cancel_requested=True)

    def cancel_live(self) -> None:
        self._runner.cancel_all()

    async def close(self) -> None:
        await self._runner.close()
