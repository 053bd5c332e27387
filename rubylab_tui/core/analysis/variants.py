"""Describes an experiment's variants: the settings that set each one apart, and its figures."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from string import ascii_uppercase

from rubylab_tui.core.analysis.intervals import wilson
from rubylab_tui.core.analysis.repeats import Consistency, by_case, consistency, flaky_cases, passes_by_case
from rubylab_tui.core.analysis.verdicts.leads import Misses, Scores, scores_of
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.families import known_families, models_used
from rubylab_tui.core.domain.flat_agent import written_value
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompt_versions import VERSION_SETTING, is_text_setting
from rubylab_tui.core.domain.result import Scored
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.values import ABSENT, Json, as_text

# Each variant is named by one letter.
MAX_VARIANTS = len(ascii_uppercase)
_NO_CALL_SEEN = "(no call seen)"

ModelsByStage = Mapping[str, Collection[str]]


@immutable(kw_only=True)
class Variant:
    """One run of an experiment, with the figures that the ranking shows."""

    letter: str
    varied: dict[str, Json]
    """This variant's value for each setting that varies. The agent's name counts as the setting "agent"."""
    inherited: frozenset[str] = frozenset()
    """The varied settings that this variant does not override, and has from the agent's file."""
    families: frozenset[str] = frozenset()
    """The families of the models that make its answers. It is empty if they are unknown."""
    run: Run
    scores: Scores
    p95_seconds: float | None
    consistency: Consistency | None
    flaky: list[str]

    @property
    def label(self) -> str:
        return ", ".join(_setting_text(name, value) for name, value in self.varied.items())

    def value_of(self, setting: str) -> str:
        """Returns this variant's value for a varied setting, as text."""
        if setting not in self.varied:
            return "(none)"
        return _setting_text(setting, self.varied[setting]).removeprefix(f"{setting}=")

    @property
    def means(self) -> Mapping[str, float]:
        """Each case's mean score, by case id."""
        return self.scores.means

    @property
    def score(self) -> float | None:
        return fmean(self.means.values()) if self.means else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(sum(self.means.values()), len(self.means))


def describe_variants(
    runs: Sequence[tuple[Run, Sequence[Scored]]],
    misses: Mapping[int, Misses],
    agents: Mapping[int, Agent],
    stated_families: Mapping[str, str],
    models_seen: Mapping[int, ModelsByStage],
) -> list[Variant]:
    """Returns a `Variant` for each run, with letters in the order given. `experiments.rank` explains the arguments."""
    by_version = any(VERSION_SETTING in run.options.overrides for run, _ in runs)
    own_settings = [_settings_of(run, by_version=by_version) for run, _ in runs]
    names = dict.fromkeys(name for settings in own_settings for name in settings)
    # Another bot's imported outputs have no settings, so its label lists none.
    all_settings = [
        own if run.options.imported_from else _from_file(agents.get(run.id), names.keys() - own.keys()) | own
        for own, (run, _) in zip(own_settings, runs, strict=True)
    ]
    used = {run.id: _models_of(run, agents[run.id], models_seen.get(run.id, {})) for run, _ in runs if run.id in agents}
    for own, settings, (run, _) in zip(own_settings, all_settings, runs, strict=True):
        for stage, models in used.get(run.id, {}).items():
            name = f"stages.{stage}.model" if stage else "model"
            # A run stops if its override never arrives. So code that was given another model does read this setting.
            readers = {_target(agents[each.id], stage) for each, _ in runs if each.options.overrides.get(name)}
            if name in settings.keys() - own.keys() and _target(agents[run.id], stage) not in readers:
                settings[name] = " + ".join(sorted(model.removeprefix(":") for model in models)) or _NO_CALL_SEEN
    # The values may be lists or tables, which cannot go in a set as they are.
    varied_names = [name for name in names if len({repr(settings.get(name, ABSENT)) for settings in all_settings}) > 1]
    cases = {trial.case_id for _, trials in runs for trial in trials if trial.score is not None}
    variants = []
    for letter, own, settings, (run, trials) in zip(ascii_uppercase, own_settings, all_settings, runs, strict=False):
        shown = {name: settings[name] for name in varied_names if name in settings}
        variant = _variant(letter, shown, run, trials, misses.get(run.id, {}))
        if run.options.imported_from:
            # How a bot would have done on a case that it was never given is unknown, as after a judge's error.
            skipped = dict.fromkeys(cases.difference(trial.case_id for trial in trials), 1.0)
            variant = replace(variant, scores=replace(variant.scores, unknown={**variant.scores.unknown, **skipped}))
        families = known_families(agents[run.id], used[run.id], stated_families) if run.id in agents else frozenset()
        variants.append(replace(variant, inherited=frozenset(shown.keys() - own.keys()), families=families))
    return variants


def _models_of(run: Run, agent: Agent, seen: ModelsByStage) -> ModelsByStage:
    # An imported bot has a model only if the user has said that it used that one.
    return models_used(agent, {"": agent.models} if run.options.imported_from else seen)


def _target(agent: Agent, stage: str) -> tuple[str, str]:
    part = agent.stages.get(stage, agent)
    return part.harness, part.traits.target


def _from_file(agent: Agent | None, names: Iterable[str]) -> dict[str, Json]:
    """Returns an agent's values for settings that only other variants override. One that it lacks is left out."""
    values = {name: written_value(agent, name) for name in names} if agent else {}
    return {name: value for name, value in values.items() if value is not None}


def _settings_of(run: Run, *, by_version: bool) -> dict[str, Json]:
    """Returns what sets a run apart. With `by_version`, the number of its prompt stands for the prompt's texts."""
    settings = {"agent": run.agent} | run.options.overrides
    if by_version and run.prompt_version:
        settings = {name: value for name, value in settings.items() if not is_text_setting(name)}
        settings[VERSION_SETTING] = run.prompt_version
    return settings


def _variant(letter: str, varied: dict[str, Json], run: Run, trials: Sequence[Scored], misses: Misses) -> Variant:
    seconds = sorted(trial.seconds for trial in trials if trial.seconds is not None)
    repeat = run.options.repeat
    return Variant(
        letter=letter,
        varied=varied,
        run=run,
        scores=scores_of(f"hidden variant {letter}" if run.hidden else f"variant {letter}", by_case(trials), misses),
        # This is the nearest-rank percentile, so it is always a time that some trial really took.
        p95_seconds=seconds[math.ceil(0.95 * len(seconds)) - 1] if seconds else None,
        consistency=consistency(passes_by_case(trials).values(), repeat) if repeat > 1 else None,
        flaky=flaky_cases(trials),
    )


def _setting_text(name: str, value: Json) -> str:
    return f"v{value}" if name == VERSION_SETTING else f"{name}={_value_text(value)}"


def _value_text(value: Json) -> str:
    return "(none)" if value is None else as_text(value)
