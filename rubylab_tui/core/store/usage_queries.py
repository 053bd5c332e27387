"""Reports what has been spent, and estimates what a planned run will cost, from the ledger of calls."""

import time
from collections.abc import Iterator, Sequence

from sqlalchemy import func, select

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.stored_findings import finding_stages
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.usage import Estimate, Grouping, UsageReport
from rubylab_tui.core.store import sqlite
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.outside_calls import lost_charges
from rubylab_tui.core.store.run_changes import RunsState, runs_state
from rubylab_tui.core.store.run_queries import IS_OWN, calls_lost_in_crashes, get_run
from rubylab_tui.core.store.run_totals import SPEND, get_spend, spend_from
from rubylab_tui.core.store.tables import calls, runs, trials

_GROUPS = {
    Grouping.AGENT: func.coalesce(runs.c.agent, calls.c.agent),
    Grouping.SUITE: runs.c.suite_agent + "/" + runs.c.suite,
    Grouping.MODEL: calls.c.model,
    Grouping.DAY: sqlite.local_day(calls.c.at),
    Grouping.ROLE: calls.c.role,
}
_ENOUGH_TRIALS = 200
_MAX_PAST_RUNS = 20


@immutable
class LedgerSums:
    """The ledger's sums by agent, suite, model, day and role, up to one call."""

    runs: RunsState
    last_call: int
    groups: dict[Grouping, dict[str | None, Spend]]


def ledger_sums(transaction: Transaction, earlier: LedgerSums | None) -> LedgerSums:
    """Sums the ledger. While the same runs go on and no other changes, only the calls since `earlier` are read."""
    state = runs_state(transaction)
    if earlier is None or earlier.runs != state or not state.running:
        earlier = LedgerSums(state, 0, {grouping: {} for grouping in _GROUPS})
    groups = {}
    for grouping, name in _GROUPS.items():
        query = select(name, *SPEND).select_from(calls.outerjoin(runs, runs.c.id == calls.c.run_id)).group_by(name)
        # An unpacked run was paid for elsewhere.
        query = query.where(runs.c.uid.is_(None), calls.c.id > earlier.last_call)
        sums = dict(earlier.groups[grouping])
        for group, *row in transaction.sql.execute(query):
            spend = sums.get(group, Spend()) + spend_from(row)
            sums[group] = spend_from([spend.priced_usd, spend.calls, spend.unpriced_calls, spend.abandoned_calls])
        groups[grouping] = _in_order(grouping, sums)
    return LedgerSums(state, transaction.sql.execute(select(func.max(calls.c.id))).scalar() or 0, groups)


def _in_order(grouping: Grouping, sums: dict[str | None, Spend]) -> dict[str | None, Spend]:
    """Puts days newest first, and everything else most expensive first."""
    if grouping is Grouping.DAY:
        return dict(sorted(sums.items(), key=lambda entry: entry[0] or "", reverse=True))
    return dict(sorted(sums.items(), key=lambda entry: (-entry[1].priced_usd, entry[0] or "")))


def usage_report(transaction: Transaction, ledger: LedgerSums) -> UsageReport:
    """Returns the total spend, and its breakdown by agent, suite, model, day and role."""
    groups = {grouping: dict(sums) for grouping, sums in ledger.groups.items()}
    total = get_spend(transaction)
    # A call that was lost in a crash reaches the ledger only later, as when its run resumes, so it is added here.
    for agent, suite, at, call in _lost_calls(transaction):
        spend = Spend.of([call])
        total += spend
        names = {
            Grouping.AGENT: agent,
            Grouping.SUITE: suite,
            Grouping.MODEL: call.model,
            Grouping.DAY: time.strftime("%Y-%m-%d", time.localtime(at)),
            Grouping.ROLE: call.role.value,
        }
        for grouping, group in names.items():
            groups[grouping][group] = groups[grouping].get(group, Spend()) + spend
    return UsageReport(total, {grouping: list(sums.items()) for grouping, sums in groups.items()})


def _lost_calls(transaction: Transaction) -> Iterator[tuple[str, str | None, float, Call]]:
    """Yields each call that a crash kept out of the ledger, after its agent, its suite and its time."""
    for run, call in calls_lost_in_crashes(transaction):
        yield run.agent, f"{run.suite_agent}/{run.suite}", run.created_at + run.wall_seconds, call
    for charge in lost_charges(transaction):
        suite = transaction.sql.execute(select(_GROUPS[Grouping.SUITE]).where(runs.c.id == charge.run_id)).scalar()
        for call in charge.calls:
            yield charge.agent, suite, charge.at, call


def estimate(transaction: Transaction, plans: Sequence[Plan]) -> Estimate:
    """Estimates the cost of the plans from the mean cost of each agent's earlier trials."""
    past = [
        _past_cost_of_validating(transaction, plan)
        if plan.options.findings_from
        else _past_cost(transaction, plan.snapshot.agent, plan.suite, only_this_suite=_has_attachments(plan))
        for plan in plans
    ]
    return Estimate(
        trials=sum(plan.new_trial_count for plan in plans),
        cost_usd=sum(
            cost / count * plan.new_trial_count for plan, (cost, count) in zip(plans, past, strict=True) if count
        ),
        # Variants of one agent and model share the same earlier trials, so `set` keeps those from counting twice.
        past_trials=sum(count for _, count in set(past)),
        unknown_trials=sum(plan.new_trial_count for plan, (_, count) in zip(plans, past, strict=True) if not count),
    )


def _past_cost_of_validating(transaction: Transaction, plan: Plan) -> tuple[float, int]:
    """Returns what the plan's validators last cost on the same stored findings, and the number of those trials."""
    agent, source = plan.snapshot.agent, plan.options.findings_from
    validators = list(agent.stages)[len(finding_stages(agent)) :]
    same_findings = (runs.c.id == source) | (runs.c.findings_from == source)
    query = select(runs.c.id).where(same_findings, runs.c.model == agent.label, IS_OWN).order_by(runs.c.id.desc())
    for run_id in transaction.sql.execute(query.limit(_MAX_PAST_RUNS)).scalars().all():
        run = get_run(transaction, run_id, 0)
        spend = sum((run.stage_spend.get(name, Spend()) for name in validators), Spend())
        if spend.calls and spend.cost_usd is not None and run.totals.finished:
            return spend.cost_usd, run.totals.finished
    return 0.0, 0


def _has_attachments(plan: Plan) -> bool:
    """An image or a PDF can cost many times what a message does, so other suites say nothing about such a plan."""
    return any(case.attachments for case in plan.cases)


def was_priced(transaction: Transaction, agent: Agent) -> bool:
    """Returns whether the agent, with its current model, has an earlier run whose cost is known."""
    return _past_cost(transaction, agent, "")[1] > 0


def _past_cost(
    transaction: Transaction, agent: Agent, suite: str, *, only_this_suite: bool = False
) -> tuple[float, int]:
    """Returns the total cost and the number of the agent's recent trials.

    They are trials of this suite if there are any with a known cost, and otherwise of the agent's other suites.
    """
    same_suite = runs.c.suite == suite
    query = select(runs.c.id, same_suite).where(
        runs.c.id > 0,
        IS_OWN,
        runs.c.agent == agent.name,
        runs.c.model == agent.label,
        ~runs.c.hidden,
        runs.c.answers_of.is_(None),
        runs.c.findings_from.is_(None),
    )
    answered = trials.c.status.in_([Status.PASSED, Status.FAILED, Status.UNGRADED]) & trials.c.reused_from.is_(None)
    cost_usd = 0.0
    past_trials = 0
    from_this_suite = False
    earlier = transaction.sql.execute(query.order_by(same_suite.desc(), runs.c.id.desc()).limit(_MAX_PAST_RUNS))
    for run_id, is_same_suite in earlier.all():
        if past_trials >= _ENOUGH_TRIALS or ((from_this_suite or only_this_suite) and not is_same_suite):
            break
        spend = get_spend(transaction, run_id)
        count = transaction.sql.execute(select(func.count()).where(trials.c.run_id == run_id, answered)).scalar_one()
        if spend.calls and spend.cost_usd is not None and count:
            cost_usd += spend.cost_usd
            past_trials += count
            from_this_suite = is_same_suite
    return cost_usd, past_trials
