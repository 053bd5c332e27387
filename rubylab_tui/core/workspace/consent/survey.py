"""Finds everything in a workspace's files that could run code or send a key. It runs and contacts nothing."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.workspace.agents import agent_names, agent_path, load_agent
from rubylab_tui.core.workspace.consent.graders import grader_commands
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.environments import EnvironmentFiles, environment_names
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import BUILT_IN, Settings
from rubylab_tui.core.workspace.suites import (
    cases_path,
    load_grading,
    load_suite,
    settings_path,
    suite_names,
)

# JSON can also spell a letter as an escape.
_MAY_NAME_CODE = re.compile(r'"function"|"command"|\\u00[67]')


@dataclass(slots=True)
class Survey:
    """The uses that a workspace's files describe, and the files that could not be read."""

    uses: list[Use] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    @contextlib.contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Notes a broken file and goes on, so that it does not stop the rest of the workspace from being used."""
        try:
            yield
        except RubyLabError:
            self.unreadable.append(file)


def survey_agents(workspace: Workspace, names: Sequence[str]) -> Survey:
    """Surveys these agents and their suites."""
    found = Survey()
    for name in names:
        with found.reading(workspace.label(agent_path(workspace, name))):
            found.uses.append(Use(agent=load_agent(workspace, name)))
        for suite in suite_names(workspace, name):
            with found.reading(workspace.label(settings_path(workspace, name, suite))):
                grading = load_grading(workspace, name, suite)
                models = [grading.user_model, grading.embedding_model, *(judge.model for judge in grading.judges)]
                found.uses.append(Use(models=list(filter(None, models)), graders=list(grading.graders)))
                found.uses.append(Use(grader_commands=grader_commands(grading, ())))
                path = cases_path(workspace, name, suite)
                with found.reading(workspace.label(path)):
                    # Most suites name no code, and a large one takes long to parse.
                    if any(map(_MAY_NAME_CODE.search, workspace.lines(path))):
                        cases = load_suite(workspace, name, suite).cases
                        found.uses.append(Use(grader_commands=grader_commands(grading, cases)))
    return found


def survey_workspace(workspace: Workspace, settings: Settings) -> Survey:
    found = survey_agents(workspace, agent_names(workspace))
    # A provider that no agent names can still be named by a case or an option.
    added = [provider for name, provider in settings.providers.items() if provider != BUILT_IN.get(name)]
    found.uses.append(Use(providers=added, cluster=settings.cluster.address))
    for name in environment_names(workspace):
        files = EnvironmentFiles(workspace, name)
        with found.reading(workspace.label(files.settings)):
            config = files.load_config()
            found.uses.append(Use(database_server=config.rules.server, storage=config.storage))
    return found
