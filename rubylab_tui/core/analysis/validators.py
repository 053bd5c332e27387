"""Weighs what each validator of a pipeline dropped: the true items that it lost, and the false findings it removed."""

import enum
from collections import Counter
from collections.abc import Iterator, Sequence

from rubylab_tui.core.domain.checks import KEY, KeyItem, Mark
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.stages import Dropped
from rubylab_tui.core.domain.values import ABSENT, dig


class Effect(enum.StrEnum):
    """What dropping one finding did."""

    LOST = "lost"
    """It was the last finding that matched an item of the answer key."""
    FALSE = "false"
    """It matches no item of the answer key."""
    HARMLESS = "harmless"
    """It matches an item that another finding stands for, or it was marked as already known and would not score."""
    NOT_JUDGED = "not_judged"


@immutable(kw_only=True)
class Drop:
    """One finding that a validator dropped in one trial, and the item of the answer key that it matches, if any."""

    result: Result
    stage: str
    dropped: Dropped
    effect: Effect
    item: KeyItem | None


@immutable
class Validator:
    """A validating stage, with all that it dropped in a run."""

    name: str
    drops: list[Drop]

    @property
    def counts(self) -> Counter[Effect]:
        return Counter(drop.effect for drop in self.drops)

    @property
    def is_judged(self) -> bool:
        """Whether anything is known about its drops. If not, it cannot be said to have lost no item."""
        return not self.drops or any(drop.effect is not Effect.NOT_JUDGED for drop in self.drops)

    @property
    def lost(self) -> list[Drop]:
        return [drop for drop in self.drops if drop.effect is Effect.LOST]


def validators_of(results: Sequence[Result]) -> list[Validator]:
    """Returns the run's validators in order. An agent that is not a pipeline has none."""
    drops: dict[str, list[Drop]] = {}
    for result in results:
        # A trial that ended early has findings that were neither kept nor dropped, so it is left out.
        if result.answer.stages and result.answer.output is not ABSENT:
            for stage in result.answer.stages:
                # Runs of 0.2.0 do not say which stages validate.
                if stage.validates or stage.dropped:
                    drops.setdefault(stage.name, [])
            for drop in drops_in(result):
                drops[drop.stage].append(drop)
    return [Validator(name, each) for name, each in drops.items()]


def drops_in(result: Result) -> list[Drop]:
    """Returns the findings that were dropped in one trial, in the order of the stages."""
    order = {stage.name: index for index, stage in enumerate(result.answer.stages)}
    return sorted(_drops_from_last_stage(result), key=lambda drop: order[drop.stage])


def _drops_from_last_stage(result: Result) -> Iterator[Drop]:
    """Goes backwards through the stages, because an item is lost by the stage that drops its last finding."""
    items = {item.id: item for item in result.case.answer_key or ()}
    matches = {(each.stage, each.number): each.item for each in result.verdict.dropped}
    covered = {check.id for check in result.verdict.checks if check.kind == KEY and check.mark is Mark.PASS}
    for stage in reversed(result.answer.stages):
        for number, dropped in enumerate(stage.dropped, start=1):
            item = items.get(matches.get((stage.name, number)) or "")
            if (stage.name, number) not in matches:
                effect = Effect.NOT_JUDGED
            elif item is None:
                effect = Effect.FALSE
            elif item.id in covered or dig(dropped.finding, "already_known") is True:
                effect = Effect.HARMLESS
            else:
                effect = Effect.LOST
                covered.add(item.id)
            yield Drop(result=result, stage=stage.name, dropped=dropped, effect=effect, item=item)
