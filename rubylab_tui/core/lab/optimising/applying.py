"""Gives an agent the prompt and the examples that a search has proved better."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.changes import Adoption
from rubylab_tui.core.domain.errors import ChangedMeanwhileError
from rubylab_tui.core.domain.optimising import PromptSearch
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.lab.editing.adopting import plan_edits
from rubylab_tui.core.lab.editing.replacing import replace_files
from rubylab_tui.core.planning.provider_hashes import changed_providers
from rubylab_tui.core.reports.text.snapshot_changes import agent_changes
from rubylab_tui.core.running.fingerprint import changed_file
from rubylab_tui.core.workspace.agents import agent_path, load_agent
from rubylab_tui.core.workspace.case_lines import format_cases
from rubylab_tui.core.workspace.root import Workspace


def apply_search(workspace: Workspace, search: PromptSearch, before: Snapshot, proved: Agent) -> Adoption:
    """Writes the agent's files. `before` and `proved` are the two sides of the verdict.

    It is refused if the agent is no longer the one that the verdict is about.
    """
    name, source = search.agent, f"search {search.id}"
    current = load_agent(workspace, name)
    if _behaviour(current) == _behaviour(proved):
        return Adoption(agent=name, source=source)
    changed = changed_file(workspace.root, before.code)
    if providers := changed_providers(workspace, before.providers):
        changed = f"the provider '{providers[0]}'"
    if _behaviour(current) != _behaviour(before.agent):
        changed = ", ".join(change.name for change in agent_changes(_behaviour(before.agent), _behaviour(current)))
    if changed is not None:
        raise ChangedMeanwhileError(
            f"the agent {name} has changed since {source} began ({changed}), so the verdict is about another agent",
            fix=f"Nothing was written. Search again, or take the prompt from `rubylab searches {search.id}`.",
        )
    files: dict[Path, str] = {}
    overrides = {}
    notes = []
    if search.best.examples:
        file = _unused_file(workspace, name)
        cases = (
            Case(id=chosen.case_id, input=sent.input, expected_output=sent.output, attachments=sent.attachment_paths)
            for chosen, sent in zip(search.best.examples, proved.examples, strict=True)
        )
        files[file] = format_cases(cases)
        overrides["examples"] = file.name
        if current.examples_file:
            notes.append(f"The agent no longer uses {current.examples_file}, which was left as it is.")
    edits = plan_edits(workspace, name, Prompt.of(proved), overrides, reuses_files=False, new_files=files)
    undo = replace_files(workspace, edits.writes, f"{name} as it was before it took {source}")
    return Adoption(
        agent=name,
        source=source,
        search=search.id,
        suite=search.suite if search.suite_agent == name else None,
        changes=list(agent_changes(current, load_agent(workspace, name))),
        files=[workspace.label(path) for path in edits.writes],
        notes=[*edits.notes, *notes],
        undo=undo,
    )


def _behaviour(agent: Agent) -> Agent:
    """Returns the agent without the settings that cannot change an answer."""
    return replace(
        agent,
        name="",
        description="",
        concurrency=None,
        prompt_file=None,
        message_file=None,
        examples_file=None,
        stages={name: _behaviour(stage) for name, stage in agent.stages.items()},
    )


def _unused_file(workspace: Workspace, agent: str) -> Path:
    stems = (f"{agent}-{number}" if number > 1 else agent for number in count(1))
    paths = (agent_path(workspace, agent).with_name(f"{stem}.examples.jsonl") for stem in stems)
    return next(path for path in paths if not os.path.lexists(path))
