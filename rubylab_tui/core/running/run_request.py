"""What is known about a run before it is prepared."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.callables import GivenCallable
from rubylab_tui.core.domain.case_checks import StateCheck
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import RunOptions, Snapshot
from rubylab_tui.core.domain.stored_findings import from_first_validator
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.grading.registry import embedding_model_for, uses_judges
from rubylab_tui.core.running.stored_findings import StoredFindings
from rubylab_tui.core.workspace.root import Workspace


@immutable(kw_only=True)
class RunRequest:
    """What is known about a run before it starts or resumes."""

    snapshot: Snapshot
    options: RunOptions
    cases: Sequence[Case] = ()
    settings_file: str = ""
    """The suite's settings file, for error messages."""
    calls_the_agent: bool = True
    """False if every trial already has its answer, and only waits for the judge."""
    outage_seconds: float | None = None
    """How long to keep trying a provider that is down. It overrides the provider's own setting."""
    was_priced: bool = False
    """Whether earlier trials of the agent have reported their cost."""
    other_variants: Sequence[Agent] = ()
    """The agents of the runs that start or resume together with this one."""
    findings: StoredFindings | None = None
    """Set if only a pipeline's validators are called. The snapshot then lacks the stages before them."""
    given: GivenCallable | None = None
    """For a callable agent, its function, if this process has it."""

    @property
    def queries(self) -> set[str]:
        """The SQL of the cases' checks that must already work on the database before the agent changes it."""
        checks = itertools.chain(self.snapshot.grading.checks, (check for case in self.cases for check in case.checks))
        return {check.sql for check in checks if isinstance(check, StateCheck) and not check.new_schema}

    def support_models(self, workspace: Workspace) -> list[str]:
        """Returns the models that play a simulated user, judge or give embeddings in this run."""
        grading = self.snapshot.grading
        models: list[str | None] = []
        if self.calls_the_agent:
            models += [case.user.model or grading.user_model for case in self.cases if case.user and case.user.goal]
        if grading.judges and uses_judges(grading, self.cases, self.snapshot.agent.schema, workspace.root):
            models += [judge.model for judge in grading.judges]
        models.append(embedding_model_for(grading, self.cases))
        return list(dict.fromkeys(filter(None, models)))


def request_of(plan: Plan) -> RunRequest:
    """Returns the request that starts a planned run."""
    request = run_request(plan.snapshot, plan.options, plan.cases, plan.suite_agent, plan.suite)
    return replace(request, calls_the_agent=plan.new_trial_count > 0)


def run_request(
    snapshot: Snapshot, options: RunOptions, cases: Sequence[Case], suite_agent: str, suite: str
) -> RunRequest:
    """Returns the request for these cases. A run on stored findings leaves out the stages before its validators."""
    return RunRequest(
        snapshot=from_first_validator(snapshot) if options.findings_from else snapshot,
        findings=StoredFindings(snapshot.agent, options) if options.findings_from else None,
        options=options,
        cases=cases,
        settings_file=Suite(agent=suite_agent, name=suite).settings_file,
    )
