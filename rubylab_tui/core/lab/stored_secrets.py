"""Hides secrets in what is read from the store, which never changes.

A stored run may hold a secret if an earlier release stored it, or if the secret was added to .env afterwards.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.batches import in_batches
from rubylab_tui.core.domain.nested_texts import joined_texts
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.run import Run, Snapshot
from rubylab_tui.core.domain.secret_values import Certainty
from rubylab_tui.core.domain.secrets import Secrets, has_hidden
from rubylab_tui.core.domain.values import PREVIEW_LENGTH, to_json
from rubylab_tui.core.grading.kept_marks import marks_of
from rubylab_tui.core.store.result_reader import Page
from rubylab_tui.core.workspace.known_secrets import env_files, load_secrets
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace

_AT_A_TIME = 200


class StoredSecrets:
    """The secrets to hide in each stored run. They are loaded again when .env or the settings change."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._versions: list[object] = []
        self._by_run: dict[int, Secrets] = {}
        self._last: tuple[object, Secrets] | None = None
        self._by_overrides: dict[str, Secrets] = {}
        # By the run's id: the last run that `hide_in_run` was given, and what it returned.
        self._searched: dict[int, tuple[Run, Run]] = {}

    def forget_if_outdated(self) -> None:
        """Drops the loaded secrets if a file that they came from has changed."""
        versions: list[object] = []
        for path in (self._workspace.root / SETTINGS_FILE, *env_files(self._workspace)):
            with contextlib.suppress(OSError):
                status = path.stat()
                versions.append((path, status.st_mtime_ns, status.st_size))
        if versions != self._versions:
            self._versions, self._by_run, self._by_overrides, self._searched = versions, {}, {}, {}

    def loaded(self, run_id: int) -> Secrets | None:
        """Returns a run's secrets, if `load` has been called for it since the files last changed."""
        return self._by_run.get(run_id)

    def load(self, snapshot: Snapshot, run_id: int | None = None) -> Secrets:
        """Returns the secrets of the workspace and of a run's frozen agent."""
        # Runs that are read one after another mostly have the same agent, and loading takes some milliseconds.
        frozen = snapshot.agent, snapshot.grading
        if run_id is not None and self._by_run and self._last and self._last[0] == frozen:
            secrets = self._last[1]
        else:
            secrets = load_secrets(self._workspace, snapshot.agent).sparing(snapshot.grading)
        if run_id is not None:
            self._by_run[run_id] = secrets
            self._last = frozen, secrets
        return secrets

    def hide_in_run(self, run: Run) -> Run:
        """Hides secrets in a run's note, overrides and errors. It is quick, since lists read many runs."""
        searched = self._searched.get(run.id)
        if searched is None or searched[0] is not run:
            searched = self._searched[run.id] = run, self._hidden_run(run)
        return searched[1]

    def _hidden_run(self, run: Run) -> Run:
        texts = (run.options.note, run.options.overrides, run.options.cluster, run.stop_reason, run.retrying_after)
        if not any(texts):
            return run
        # An override such as `params.api_key` may be a secret that no variable has.
        key = to_json(run.options.overrides)
        if key not in self._by_overrides:
            self._by_overrides[key] = load_secrets(self._workspace, Agent(name="", params=run.options.overrides))
        hidden = self._by_overrides[key].hide(texts)
        if hidden is texts:
            return run
        note, overrides, cluster, stop_reason, retrying_after = hidden
        options = replace(run.options, note=note, overrides=overrides, cluster=cluster)
        return replace(run, options=options, stop_reason=stop_reason, retrying_after=retrying_after)


def hide_in_snapshot(snapshot: Snapshot, secrets: Secrets) -> Snapshot:
    """Hides what a new run would be refused for, so the snapshot of such a run comes back unchanged."""
    agent = secrets.hide_certain(snapshot.agent, Certainty.LIKELY)
    return replace(snapshot, agent=agent, grading=secrets.hide_certain(snapshot.grading))


def hide_in_rows(rows: list[ResultRow], secrets: Secrets) -> list[ResultRow]:
    """Hides secrets in the rows of a list of results."""
    shown: list[ResultRow] = []
    for start in range(0, len(rows), _AT_A_TIME):
        batch = rows[start : start + _AT_A_TIME]
        texts = "\0".join([f"{row.preview}\0{row.summary}" for row in batch])
        if secrets.hide(texts) is not texts:
            batch = [
                row._replace(preview=_hidden_preview(row.preview, secrets), summary=secrets.hide(row.summary))
                for row in batch
            ]
        shown += batch
    return shown


def _hidden_preview(preview: str, secrets: Secrets) -> str:
    # A preview of the full length may end in the start of a secret.
    return secrets.hide(preview) if len(preview) == PREVIEW_LENGTH else secrets.hide_certain(preview)


def hide_in_results(results: Sequence[Result], secrets: Secrets) -> list[Result]:
    """Hides secrets in results. An answer in which something is hidden is given its marks to keep."""
    shown: list[Result] = []
    for batch in in_batches(results, _AT_A_TIME, lambda result: result.spilled_size):
        if secrets.hide(batch, may_recur=False) is not batch or has_hidden([result.answer for result in batch]):
            batch = [_hidden_result(result, secrets) for result in batch]
        shown += batch
    return shown


def may_have_secrets(page: Page, secrets: Secrets) -> bool:
    """Says whether `hide_in_results` could change a page. One look at its stored texts rules that out for most."""
    # Nothing in a case is hidden for its shape, so only the known secrets are looked for there.
    if secrets.hide_certain(page.stored_cases) is not page.stored_cases:
        return True
    texts = joined_texts(page.stored_outcomes)
    return secrets.hide(texts, may_recur=False) is not texts or has_hidden(texts)


def _hidden_result(result: Result, secrets: Secrets) -> Result:
    parts = result.answer, result.verdict, result.trace, result.answered_by
    answer, verdict, trace, answered_by = secrets.sparing(result.case).hide(parts)
    if answer.kept_marks is None and not answer.problem and has_hidden(answer):
        answer = replace(answer, kept_marks=marks_of(result.case, answer, verdict))
    case = secrets.hide_certain(result.case)
    return replace(result, case=case, answer=answer, verdict=verdict, trace=trace, answered_by=answered_by)
