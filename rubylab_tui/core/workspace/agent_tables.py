"""Splits the table of an agent or a stage into the shared settings and its harness's options, and checks both."""

from typing import Generic, TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json, parse_json, to_json
from rubylab_tui.core.workspace.agent_config import (
    ALTERNATIVES,
    INLINE_OR_IN_A_FILE,
    AgentConfig,
    CommonConfig,
    StageConfig,
)
from rubylab_tui.core.workspace.agent_files import AgentFiles
from rubylab_tui.core.workspace.config import Place, check, place_within, setting_names
from rubylab_tui.core.workspace.harness_types.base import HarnessType
from rubylab_tui.core.workspace.harness_types.registry import (
    built_in_owners,
    foreign_settings,
    harness_named_in,
    harness_type,
    plugin_errors,
)
from rubylab_tui.core.workspace.template_checks import check_no_secret_inside

C = TypeVar("C", bound=CommonConfig)


@immutable(kw_only=True)
class AgentTable(Generic[C]):
    """The table of an agent or a stage, in which every setting is known and has the right type."""

    written: dict[str, Json]
    """The table as it is in the file, with any overrides applied."""
    harness: str
    harness_type: HarnessType
    config: C
    """The settings that every harness shares."""
    options: BaseModel
    """The settings that belong to this harness."""
    place: Place

    def check_settings_belong(self) -> None:
        """Refuses two settings that give the same thing, and a setting of another harness."""
        for key in INLINE_OR_IN_A_FILE:
            if key in self.written and ALTERNATIVES[key] in self.written:
                problem = f"both {key} and {ALTERNATIVES[key]} are set"
                raise RubyLabError(problem, where=self.place(key), fix="Keep one.")
        if foreign := sorted(self.written.keys() & foreign_settings(self.harness)):
            key = foreign[0]
            owner = built_in_owners()[key]
            has_stages = "stages" in self.harness_type.settings
            fix = "Put it under a stage." if has_stages else f'Add harness = "{owner}", or remove it.'
            raise RubyLabError(f"'{key}' is a setting of {owner} agents", where=self.place(key), fix=fix)

    def frozen_options(self, files: AgentFiles) -> dict[str, Json]:
        """Returns the harness's options as the JSON that a run keeps."""
        if self.harness_type.freeze:
            return self.harness_type.freeze(self.options, files, self.place)
        # The defaults are kept too, so that a run shows what it used even after the plugin has changed them. The other
        # values are kept as written, because Pydantic validates them again once their variables are filled in.
        dumped = self.options.model_dump(mode="json", by_alias=True)
        frozen = {}
        for name in self.harness_type.option_names:
            value = self.written.get(name, dumped.get(name))
            if value is not None:
                frozen[name] = _as_json(name, value, self.place(name))
                check_no_secret_inside({name: frozen[name]}, self.place(name))
        return frozen


def _as_json(name: str, value: Json, where: str) -> Json:
    try:
        return parse_json(to_json(to_jsonable_python(value)))
    except ValueError as error:
        raise RubyLabError(f"'{name}' cannot be kept with a run: {error}", where=where) from None


def read_tables(
    content: dict[str, Json], place: Place
) -> tuple[AgentTable[AgentConfig], dict[str, AgentTable[StageConfig]]]:
    """Checks the names and types of all settings in an agent's file. Returns its own table and those of its stages."""
    agent = _read_table(AgentConfig, content, place, ())
    stages = {
        name: _read_table(StageConfig, table, place, ("stages", name)) for name, table in agent.config.stages.items()
    }
    return agent, stages


def _read_table(config_type: type[C], written: dict[str, Json], place: Place, within: tuple[str, ...]) -> AgentTable[C]:
    harness = harness_named_in(written)
    with located(place(*within, "harness")):
        described = harness_type(harness)
    own = described.option_names
    # An option of another built-in harness is not reported as unknown: `check_settings_belong` has a better message.
    others = [key for key in built_in_owners() if key not in own and key not in setting_names(AgentConfig)]
    shared = {key: value for key, value in written.items() if key not in own and key not in others}
    config = check(config_type, shared, place, within=within, also_known=[*own, *others])
    for key in sorted(written.keys() & others):
        check(harness_type(built_in_owners()[key]).options, {key: written[key]}, place, within=within)
    with located(place(*within, "harness")), plugin_errors(harness):
        options = check(described.options, {key: written[key] for key in own if key in written}, place, within=within)
    return AgentTable(
        written=written,
        harness=harness,
        harness_type=described,
        config=config,
        options=options,
        place=place_within(place, *within),
    )
