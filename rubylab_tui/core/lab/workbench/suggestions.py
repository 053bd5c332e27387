"""Asks a model to fix the workbench's draft, from the pinned cases that fail."""

import asyncio

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.lab.workbench.session import Workbench
from rubylab_tui.core.reports.text import figures


@immutable(kw_only=True)
class Suggestion:
    """A rewritten draft, with the draft that it was made from and what it cost."""

    original: str
    text: str
    spend: Spend
    no_longer_held_out: int
    """How many held-out inputs the model was shown."""


def pinned_failures(bench: Workbench) -> list[tuple[int, Result]]:
    """Returns the latest results of the pinned cases that fail, each after its run's id.

    A case that has been edited since is left out, because its result would teach the old expected output.
    """
    latest = (pin.latest for pin in bench.pinned if pin.latest and pin.latest.is_of(pin.case))
    return [(each.run_id, each.result) for each in latest if each.result.status.is_failure]


def cost_of(spend: Spend) -> str:
    """Says in a sentence what a suggestion cost."""
    return "Its cost is unknown." if spend.cost_usd is None else f"It cost {figures.credits(spend.cost_usd)}."


def price_of(suggestion: Suggestion) -> str:
    """Says what a suggestion cost, in credits and in held-out cases."""
    if not suggestion.no_longer_held_out:
        return cost_of(suggestion.spend)
    cases = count(suggestion.no_longer_held_out, "case")
    return f"{cost_of(suggestion.spend)} Searches no longer hold out {cases} that it saw."


async def suggest_fix(lab: Lab, bench: Workbench, model: str) -> Suggestion:
    """Returns a model's rewrite of the draft as it is now. The draft is not changed."""
    source, original, failures = bench.draft.source, bench.draft.text, pinned_failures(bench)
    agent = await asyncio.to_thread(source.agent_with, original)
    paid: list[Spend] = []
    try:
        text, given_up = await lab.optimising.suggest(model, agent, source.stage, original, failures, paid.append)
    except RubyLabError as error:
        # A reply that cannot be used has been paid for too.
        if (spend := sum(paid, Spend())).calls:
            error.fix = f"{error.fix} {cost_of(spend)}".strip()
        raise
    # The draft keeps its own line endings, whichever the model wrote.
    text = text.replace("\r\n", "\n").replace("\n", "\r\n" if "\r\n" in original else "\n")
    return Suggestion(original=original, text=text, spend=sum(paid, Spend()), no_longer_held_out=given_up)
