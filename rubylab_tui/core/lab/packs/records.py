"""The JSON records of a pack. A change that older releases could not read needs a new `FORMAT` in `archive.py`.

The agent, the grading, a case, an outcome and a trace have the shapes that `store/codecs.py` gives them.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rubylab_tui.core.domain.names import NAME
from rubylab_tui.core.domain.values import encodable

MAX_RUNS = 1000
MAX_TRIALS = 2_000_000


def _name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError("should be a name, and not a path")
    return name


Name = Annotated[str, AfterValidator(_name)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Uid = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
_Text = Annotated[str, AfterValidator(encodable)]
# The bounds keep every sum, date and duration within what can be stored and shown.
_Count = Annotated[int, Field(ge=0, le=10**12)]
_Positive = Annotated[int, Field(ge=1, le=10**12)]
_Amount = Annotated[float, Field(ge=0, le=1e11)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Role = Literal["agent", "user", "judge"]
_Table = dict[str, Any]


class _Record(BaseModel):
    # A key that this release does not know is ignored, so a later release can add one without a new format.
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class EnvironmentRecord(_Record):
    name: Name
    contents: Hash
    """The blob that describes the environment, and names the blobs of its data."""


class ManifestRecord(_Record):
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS)]
    experiment: bool
    environment: EnvironmentRecord | None = None


class ReferenceRecord(_Record):
    uid: _Uid
    number: _Positive


class SpendRecord(_Record):
    priced_usd: _Amount = 0.0
    calls: _Count = 0
    unpriced_calls: _Count = 0
    abandoned_calls: _Count = 0


class ReuseRecord(_Record):
    trials: _Count
    runs: list[_Uid]
    spend: SpendRecord


class GateRecord(_Record):
    min_pass_rate: _Share | None
    allow_drop: _Share
    left_out: _Count
    baseline_name: _Text | None
    baseline: _Uid | None


class GateResultRecord(_Record):
    passed: bool
    reasons: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    extra_trials: _Count = 0
    extra_cost_usd: _Amount | None = 0.0
    could_miss: _Amount | None = None
    could_miss_repeating: _Amount | None = None


class DroppedRecord(_Record):
    by: Annotated[str, Field(pattern="^[A-Z]$")]
    cases: _Positive
    precision: _Amount | None = None


class LabelRecord(_Record):
    case: str
    output: str
    criterion: str
    text: str
    label: str


class RunRecord(_Record):
    """The file `run.json`: a run without its trials."""

    uid: _Uid
    whole_of: _Uid | None
    recheck_of: _Uid | None
    workspace: Annotated[_Text, Field(max_length=300)]
    number: Annotated[int, Field(ge=-(10**12), le=10**12)]
    agent: Name
    suite_agent: Name
    suite: Name
    model: _Text | None
    prompt_version: _Positive | None
    frozen_agent: _Table
    frozen_grading: _Table
    code: dict[str, str]
    environment: _Table | None
    overrides: _Table
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    repeat: _Positive
    concurrency: _Positive | None
    isolation: Literal["parallel", "sequential", "isolated"] | None
    selection: Literal["all", "first", "picked"] | None
    partial: bool
    by_outcome: bool
    hidden: bool
    budget: Annotated[float, Field(ge=0)] | None
    note: _Text
    imported_from: _Text | None
    kin_judge: _Text | None
    status: Literal["completed", "cancelled", "interrupted", "dropped"]
    shuffle_seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    dropped: DroppedRecord | None = None
    pruned_at: _Amount | None = None
    stop_reason: _Text | None
    created_at: _Amount
    wall_seconds: _Amount
    gate: GateRecord | None
    gate_result: GateResultRecord | None
    references: dict[Literal["retry_of", "answers_of", "findings_from"], ReferenceRecord]
    reused: ReuseRecord | None
    cost_per_trial: _Amount | None
    least_cost_per_trial: _Amount | None
    stage_spend: dict[str, SpendRecord]
    sample_seed: Annotated[int, Field(ge=-(10**12), le=10**12)]
    labels: list[LabelRecord]


class _DifferenceRecord(_Record):
    path: str
    note: str = ""


class OutcomeRecord(_Record):
    """The fields of an outcome that `codecs` reads without checking their types."""

    raw: str | None = None
    unset: list[str] = Field(default_factory=list)
    message: str = ""
    tool_calls_gap: str = ""
    cost_usd: _Amount | None = None
    work_hash: str = ""
    differences: list[_DifferenceRecord] = Field(default_factory=list)
    schema_problem: str | None = None


class TrialRecord(_Record):
    """A line of `trials.jsonl`. An unfinished trial has only its case and its status."""

    case: _Table
    status: Literal["queued", "passed", "failed", "error", "ungraded"]
    reason: _Text | None = None
    score: _Share | None = None
    seconds: _Amount | None = None
    attempt: _Count = 0
    reused_from: _Uid | Literal[""] | None = None
    reused_position: _Count | None = None
    outcome: _Table = Field(default_factory=dict)
    trace: list[list[Any]] = Field(default_factory=list)


class CallRecord(_Record):
    """A line of `calls.jsonl`, which is a row of the ledger."""

    position: _Count | None
    attempt: _Count | None
    role: _Role
    stage: _Text
    model: _Text | None
    answered_by: _Text | None
    input_tokens: _Count | None
    output_tokens: _Count | None
    cached_tokens: _Count | None
    cache_write_tokens: _Count | None
    reasoning_tokens: _Count | None
    cost_usd: _Amount | None
    abandoned: bool
    at: _Amount
