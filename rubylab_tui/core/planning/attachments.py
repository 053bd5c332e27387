"""Freezes the attachments of a run's cases, and refuses attachments or files that the agent could not receive."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import HEAD_BYTES, PDF, Attachment, media_type_of
from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.templates import placeholder_names_in
from rubylab_tui.core.files.trees import read_tree
from rubylab_tui.core.planning.secret_checks import check_file_has_no_secret
from rubylab_tui.core.providers.attachments import why_not_taken
from rubylab_tui.core.workspace.attachment_files import store_attachments
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import Settings


def with_stored_attachments(workspace: Workspace, suite: Suite, case: Case, secrets: Secrets) -> Case:
    """Keeps a copy of the case's attachments in the store, and returns the case with their hashes."""
    folder = (workspace.root / suite.file).parent
    # An attachment lies beside the case's files in the trial's folder, so it must not take the name of one.
    taken = read_tree(case.tree, workspace.blobs) if case.tree else {}
    with located(f"{suite.file}, case '{case.id}'"):
        for written in case.attachments:
            check_pdf_has_no_secret(folder / written, written, secrets)
        return case.changed(attached=store_attachments(case.attachments, folder, workspace, taken))


def check_pdf_has_no_secret(path: Path, written: str, secrets: Secrets) -> None:
    """Refuses a known secret in an attachment that is a PDF."""
    # An image has no text to search. A file that cannot be read is refused afterwards, with a better message.
    with contextlib.suppress(OSError):
        if secrets.known and path.is_file():
            with path.open("rb") as file:
                is_pdf = media_type_of(file.read(HEAD_BYTES)) == PDF
            if is_pdf:
                check_file_has_no_secret(path, written, secrets)


def check_can_receive(agent: Agent, suite: Suite, cases: Sequence[Case], settings: Settings) -> None:
    """Refuses a case whose attachments or files would never reach the agent."""
    _check_examples(agent, settings)
    reads_files = any(map(_could_read_files, agent.stages_or_self)) or "folder" in placeholder_names_in(agent.setup)
    for case in cases:
        if not (case.attached or case.files):
            continue
        with located(f"{suite.file}, case '{case.id}'"):
            if case.files and not (reads_files or _is_golden(case)):
                raise RubyLabError(
                    f"it has files, and {agent.file} has no tool or code that could read them",
                    fix="Put their text in the input, and images and PDFs in attachments. Or give the agent a tool"
                    " server that is started by a command.",
                )
            if case.attached:
                _check_attachments(agent, case.attached, settings)


def _is_golden(case: Case) -> bool:
    """Returns whether the case is like those of a golden set, whose input has the whole diff to review.

    Its files are only background, so a reviewer that is just a model can be ranked beside one that reads them.
    """
    return bool(case.canary and case.answer_key)


def _check_examples(agent: Agent, settings: Settings) -> None:
    for part in agent.stages_or_self:
        if attachments := _in_examples(part):
            with located(part.examples_file or agent.file):
                _check_provider_takes(part, attachments, settings)


def _in_examples(agent: Agent) -> list[Attachment]:
    return [each for example in agent.examples for each in example.attachments]


def _check_provider_takes(agent: Agent, attachments: Sequence[Attachment], settings: Settings) -> None:
    assert agent.model is not None
    if problem := why_not_taken(settings.provider_of(agent.model, where=agent.file), attachments):
        fix = "Attach smaller files, or a PDF's pages as images. Or use another provider."
        raise RubyLabError(f"its attachments cannot be sent to {agent.model}: {problem}", fix=fix)


def _could_read_files(agent: Agent) -> bool:
    """Tells whether the agent, or a program that works for it, runs in the trial's folder or is told where that is."""
    if not (agent.traits.is_only_a_model or agent.traits.request) or agent.traits.has_folder:
        return True
    servers = agent.tools.values()
    sent = [agent.traits.request, *([server.url, server.headers] for server in servers)]
    return any(server.command for server in servers) or "folder" in placeholder_names_in(sent)


def _check_attachments(agent: Agent, attachments: Sequence[Attachment], settings: Settings) -> None:
    """Checks the agent, or each stage of a pipeline, since every stage is given the attachments."""
    for name, part in (agent.stages or {"": agent}).items():
        who = f"the stage '{name}' of {agent.file}" if name else agent.file
        traits = part.traits
        if traits.is_only_a_model and part.model:
            # The examples are sent in the same request, so they count toward its limit.
            _check_provider_takes(part, [*_in_examples(part), *attachments], settings)
        elif not (traits.has_folder or "attachments" in placeholder_names_in(traits.request)):
            fix = 'Put "{{attachments}}" in its body.' if traits.request else "Use a model, python or command agent."
            raise RubyLabError(f"it has attachments, and {who} has no way to take them", fix=fix)
        elif part.harness == "command" and "program" in part.options and not _stdin_names_attachments(traits.stdin):
            # A user's own program can read RUBYLAB_ATTACHMENTS. A known one learns of the files only from its input.
            fix = "Put {{conversation}} or {{attachments}} in its stdin."
            raise RubyLabError(f"it has attachments, and {who} would never be told of them", fix=fix)


def _stdin_names_attachments(stdin: str | None) -> bool:
    """Tells whether a known program's input names the attachments, as it does by default."""
    return stdin is None or not {"conversation", "attachments"}.isdisjoint(placeholder_names_in(stdin))
