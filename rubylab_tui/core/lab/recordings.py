"""Records an agent's real tool calls into an environment, and checks the runs that used an environment."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import RunOptions, RunStatus
from rubylab_tui.core.environments.recordings.recording import Recording, recording_from
from rubylab_tui.core.lab.environments import Environments
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.recording_files import check_can_add_to, merge_for, write_recording
from rubylab_tui.core.planning.freezing import freeze, recording_of, to_record
from rubylab_tui.core.planning.plan import check_can_pass, plan_on
from rubylab_tui.core.reports.text.environment_use import ReplayCoverage
from rubylab_tui.core.reports.text.environments import EnvironmentSummary, MaskedMention, realism_tables
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.environments import EnvironmentFiles
from rubylab_tui.core.workspace.recorded_servers import add_recorded_servers
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suites import load_suite
from rubylab_tui.core.workspace.trash import discard


@immutable
class EnvironmentCheck:
    """An environment, and how many of one run's tool calls and queries it could answer."""

    summary: EnvironmentSummary
    results: list[Result]
    coverage: ReplayCoverage
    mentions: list[MaskedMention]
    """The real values that cases name, and that the environment holds only as pseudonyms."""

    @property
    def is_sound(self) -> bool:
        """Whether the data looks realistic, has all that the run asked for, and can be matched with the cases."""
        has_gaps = self.coverage.misses or self.coverage.absent
        cannot_run = self.summary.missing or self.summary.lacks_key
        return not (realism_tables(self.summary) or has_gaps or self.mentions or cannot_run)


class Recordings:
    """Makes an environment's recording in two steps: `plan` a run that records, then `keep` what it recorded."""

    def __init__(self, workspace: Workspace, environments: Environments, history: History) -> None:
        self._workspace = workspace
        self._environments = environments
        self._history = history

    def plan(
        self,
        name: str,
        agent_name: str,
        suite_name: str,
        options: RunOptions,
        servers: Sequence[str],
        *,
        anew: bool = False,
    ) -> Plan:
        """Plans a run that calls the real tool servers and records their replies. No `servers` means all of them.

        `anew` says that the run will replace the environment's recording, and not add to it.
        """
        files = self._environments.files(name)
        if not anew and (existing := recording_of(files)):
            check_can_add_to(files, existing[0])
        agent = load_agent(self._workspace, agent_name, options.overrides)
        suite = load_suite(self._workspace, agent_name, suite_name)
        frozen = to_record(agent, freeze(files, time.time(), records=True), servers)
        known_servers = {*frozen.replayed, *(server for stage in agent.stages_or_self for server in stage.tools)}
        for tool in files.load_config().rules.pads:
            if tool.partition(".")[0] not in known_servers:
                raise RubyLabError(
                    f"[pad] names '{tool}', and {agent.name} has no such server",
                    where=self._workspace.label(files.settings),
                    fix="Write it as SERVER.TOOL.",
                )
        # A run against the real servers is marked partial, which keeps it out of the suite's trend.
        plan = plan_on(self._workspace, agent, suite, options, frozen)
        check_can_pass(self._workspace, suite, [plan])
        return replace(plan, partial=True)

    async def keep(self, name: str, run_ids: Sequence[int], *, anew: bool) -> EnvironmentSummary:
        """Merges what these runs recorded into the environment's recording. With `anew`, the old one is discarded."""
        recordings = []
        for run_id in run_ids:
            recordings += await self._recorded_by(run_id)
        return await asyncio.to_thread(self._write, name, recordings, anew)

    async def keep_if_completed(self, name: str, run_id: int) -> EnvironmentSummary:
        """Merges one run into the recording. Raises if the run stopped early, and says how to keep it anyway."""
        run = await self._history.run(run_id)
        if run.status is not RunStatus.COMPLETED:
            fix = f"To keep what it has: rubylab env record {name} --run {run_id}"
            raise RubyLabError(f"run {run_id} did not finish", fix=fix)
        return await self.keep(name, [run_id], anew=False)

    async def check(self, name: str, run: str | None = None) -> EnvironmentCheck:
        """Checks the environment against the named run, or else against its latest run."""
        from rubylab_tui.core.lab.masked_mentions import find_masked_mentions

        summary = await asyncio.to_thread(self._environments.describe, name, verify=True)
        results = await self._latest_results(name, run)
        mentions = await asyncio.to_thread(find_masked_mentions, self._environments.files(name), summary.recording)
        return EnvironmentCheck(summary, results, ReplayCoverage.of(results), mentions)

    async def _latest_results(self, name: str, run: str | None = None) -> list[Result]:
        """Returns the results of the named run, or else of the latest run that used the environment."""
        if run:
            return await self._history.results(await self._history.find(run))
        for each in await self._history.own_runs():
            if each.environment and each.environment.name == name and not each.environment.records:
                return await self._history.results(each.id)
        return []

    async def _recorded_by(self, run_id: int) -> list[Recording]:
        recordings = []
        for result in await self._history.results(run_id):
            use = result.answer.visit
            if use and use.tape and use.tape.get("tools"):
                recordings.append(recording_from(use.tape))
        if not recordings:
            fix = "Choose a run that `rubylab env record` started."
            raise RubyLabError(f"run {run_id} recorded nothing", fix=fix)
        return recordings

    def _write(self, name: str, recordings: list[Recording], anew: bool) -> EnvironmentSummary:
        files = self._environments.files(name)
        in_order = sorted(recordings, key=lambda recording: recording.at)
        if not anew and (existing := recording_of(files)):
            in_order.insert(0, existing[0])
        merged = merge_for(files, in_order)
        if anew and files.recording.exists():
            self._discard_recording(files)
        write_recording(files, merged)
        # An empty settings file shows the user where the environment's settings go.
        if files.text() is None:
            self._workspace.write(files.settings, "", seen=None)
        return self._environments.describe(name)

    def _discard_recording(self, files: EnvironmentFiles) -> None:
        """Moves the recording to the trash. It is masked first, so that the trash does not keep real values."""
        # A file that is damaged goes to the trash as it is.
        with contextlib.suppress(RubyLabError):
            if old := recording_of(files):
                add_recorded_servers(files, old[0].tools)
                if old[0].replacements is None:
                    write_recording(files, merge_for(files, [old[0]]))
        discard(self._workspace, [files.recording], "the recording")
