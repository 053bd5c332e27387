"""Finds and lists stored runs, and changes their notes and gates. `history.py` adds their results."""

import re
import time
from dataclasses import replace

from rubylab_tui.core.analysis.retries import Standings
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Gate, GateResult
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.run import Run, RunStatus, Snapshot
from rubylab_tui.core.domain.search import in_batches
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.usage import UsageReport
from rubylab_tui.core.domain.values import encodable
from rubylab_tui.core.lab.standings import read_standings
from rubylab_tui.core.lab.stored_secrets import (
    StoredSecrets,
    hide_in_snapshot,
)
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import changes, prompt_searches, result_queries, run_queries, run_totals, usage_queries
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.store.run_lists import NOTHING_KNOWN, RunFilter, list_runs
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import DEFAULT_STUCK_AFTER, load_settings


@immutable
class Activity:
    """How many runs are live in the workspace, and what all its runs have spent."""

    running: int
    spend: Spend


class RunHistory:
    """Reads runs from the store, and sets a run's note or hides it. Secrets are hidden in all that it returns."""

    def __init__(self, workspace: Workspace, store: Store, runner: Runner) -> None:
        self._workspace = workspace
        self._store = store
        self._runner = runner
        self._secrets = StoredSecrets(workspace)
        self._known = NOTHING_KNOWN
        self._ledger: usage_queries.LedgerSums | None = None

    @property
    def stuck_after(self) -> float:
        """The seconds of silence after which a running trial counts as stuck."""
        try:
            return load_settings(self._workspace).stuck_after
        except RubyLabError:
            # Broken settings are reported where they are needed, and should not hide the runs.
            return DEFAULT_STUCK_AFTER

    async def find(self, name: str) -> int:
        """Returns the number of the run that a user named, as a number or as `last`."""
        if name == "last":
            if run_id := await self._store.read(run_queries.last_run_id):
                return run_id
            raise RubyLabError("there are no runs yet", fix="Start one with `rubylab run AGENT SUITE`.")
        # A longer number could overflow SQLite's integers.
        if not (name.isascii() and name.isdecimal() and len(name) < 16):
            raise RubyLabError(f"'{name}' is not a run", fix="Give a run's number, or `last`.")
        return int(name)

    async def find_among_experiments(self, name: str) -> tuple[int, bool]:
        """Finds a run as `find` does, or the first run of an experiment named like `e3`.

        Returns the run's number, and whether the name was an experiment's.
        """
        if not (found := re.fullmatch("[eE]([0-9]{1,15})", name)):
            return await self.find(name), False
        if run_ids := await self._store.read(run_queries.experiment_run_ids, int(found[1])):
            return run_ids[0], True
        raise RubyLabError(f"there is no experiment {found[1]}", fix="`rubylab runs` shows each run's experiment.")

    async def experiment_runs(self, run_id: int) -> list[Run]:
        """Returns the runs of this run's experiment in order, or just this run if it is in none."""
        run = await self.run(run_id)
        if run.experiment is None:
            return [run]
        return [await self.run(each) for each in await self._store.read(run_queries.experiment_run_ids, run.experiment)]

    async def run(self, run_id: int) -> Run:
        self._secrets.forget_if_outdated()
        return await self._settled(await self._store.read(run_queries.get_run, run_id, self._quiet_since()))

    async def runs(
        self, agent: str | None = None, suite: str | None = None, *, hidden: bool = False, limit: int | None = None
    ) -> list[Run]:
        """Lists runs, newest first. With `hidden`, the hidden ones are included.

        A run that has not changed since an earlier list is not read again, and is the same object.
        """
        wanted = RunFilter(agent, suite, hidden)
        found, self._known = await self._store.read(list_runs, wanted, self._quiet_since(), self._known, limit)
        self._secrets.forget_if_outdated()
        return [await self._settled(run) async for batch in in_batches(found) for run in batch]

    async def own_runs(self, agent: str | None = None, suite: str | None = None, *, hidden: bool = False) -> list[Run]:
        """Lists runs as `runs` does, without those whose outputs came in a pack."""
        return [run for run in await self.runs(agent, suite, hidden=hidden) if run.options.unpacked is None]

    async def unpacked_runs(self) -> list[Run]:
        """Lists the unpacked runs and their regrades, newest first, including hidden ones."""
        found = await self._store.read(run_queries.unpacked_runs, self._quiet_since())
        self._secrets.forget_if_outdated()
        return [await self._settled(run) for run in found]

    async def unpacked_count(self) -> int:
        return await self._store.read(run_queries.unpacked_count)

    async def rechecks(self, run_id: int) -> list[Run]:
        """Returns the runs that hold the extra trials of this run's gate, oldest first."""
        return [await self.run(each) for each in await self._store.read(run_queries.recheck_ids, run_id)]

    async def snapshot(self, run_id: int) -> Snapshot:
        snapshot = await self._store.read(run_queries.get_snapshot, run_id)
        return hide_in_snapshot(snapshot, await self._secrets_of(run_id))

    async def answering_models(self, run_id: int) -> set[str]:
        """Returns the model names that the provider reported in its replies."""
        return await self._store.read(result_queries.answering_models, run_id)

    async def models_seen(self, run_id: int) -> dict[str, set[str]]:
        """Returns the models that are known to have answered the agent, by stage."""
        return await self._store.read(result_queries.models_seen, run_id)

    async def standings_before(self, run: Run) -> Standings:
        """Returns each case's latest outcome in the chain of runs that this one retries."""
        return await self._store.read(read_standings, run)

    async def activity(self) -> Activity:
        def read(transaction: Transaction) -> Activity:
            running = run_queries.running_count(transaction) + prompt_searches.running_count(transaction)
            return Activity(running, run_totals.get_spend(transaction))

        return await self._store.read(read)

    async def usage(self) -> UsageReport:
        def read(transaction: Transaction) -> UsageReport:
            self._ledger = ledger = usage_queries.ledger_sums(transaction, self._ledger)
            return usage_queries.usage_report(transaction, ledger)

        return await self._store.read(read)

    async def set_note(self, run_id: int, note: str) -> None:
        note = (await self._secrets_of(run_id)).hide(note)
        await self._store.write(changes.update_run, run_id, note=encodable(note))

    async def set_gate(self, run_id: int, gate: Gate | None) -> None:
        await self._store.write(changes.update_run, run_id, gate=to_jsonable(gate))

    async def set_gate_result(self, run_id: int, result: GateResult) -> None:
        await self._store.write(changes.update_run, run_id, gate_result=to_jsonable(result))

    async def set_hidden(self, run_id: int, hidden: bool) -> None:
        if hidden and (await self.run(run_id)).status is RunStatus.RUNNING:
            raise RubyLabError(f"run {run_id} is still running, and would spend unseen", fix="Cancel it first.")
        await self._store.write(changes.update_run, run_id, hidden=hidden)

    async def _secrets_of(self, run_id: int) -> Secrets:
        self._secrets.forget_if_outdated()
        if secrets := self._secrets.loaded(run_id):
            return secrets
        return self._secrets.load(await self._store.read(run_queries.get_snapshot, run_id), run_id)

    def _quiet_since(self) -> float:
        return time.time() - self.stuck_after

    @staticmethod
    def _seems_ownerless(run: Run) -> bool:
        """Says whether the run looks as if its process died. A run that stops in any other way stores a reason."""
        return run.status is RunStatus.INTERRUPTED and run.stop_reason is None

    async def _settled(self, run: Run) -> Run:
        """Reads a run again if it looks ownerless, since one that ends normally during a read looks the same."""
        if self._seems_ownerless(run):
            run = await self._store.read(run_queries.get_run, run.id, self._quiet_since())
        return self._explained(run)

    def _explained(self, run: Run) -> Run:
        """Gives an ownerless run the reason for stopping that it could not store, and hides a run's secrets."""
        run = self._secrets.hide_in_run(run)
        if not self._seems_ownerless(run):
            return run
        return replace(run, stop_reason=self._runner.failures.get(run.id, "The process that ran it ended."))
