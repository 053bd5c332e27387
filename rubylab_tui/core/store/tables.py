"""The store's tables. A change here needs a migration and a new `FORMAT_VERSION`."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, MetaData, Table, Text, text

FORMAT_VERSION = "0004"
metadata = MetaData()

# Agents, grading settings and cases, as runs used them. Each is stored once, under the hash of its JSON.
documents = Table(
    "documents",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("preview", Text, nullable=False),
    Column("body", Text, nullable=False),
)

# One row for each run, with its options and its status.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", Text, nullable=False),
    # The agent in whose folder the suite is. It differs from `agent` when a run uses another agent's suite.
    Column("suite_agent", Text, nullable=False),
    Column("suite", Text, nullable=False),
    Column("model", Text),
    Column("agent_hash", Text, nullable=False),
    Column("grading_hash", Text, nullable=False),
    # The hash of each of the agent's source files.
    Column("code", JSON, nullable=False),
    Column("overrides", JSON, nullable=False),
    # How many times each case is tried.
    Column("repeat", Integer, nullable=False),
    Column("concurrency", Integer),
    # Whether the run covers only some of the suite's cases.
    Column("partial", Boolean, nullable=False),
    Column("retry_of", Integer),
    # Whether its cases were chosen by their earlier results, as in a retry of the failures.
    Column("by_outcome", Boolean, nullable=False),
    Column("experiment", Integer),
    # For a regrade: the run whose outputs it grades again.
    Column("answers_of", Integer),
    Column("budget", Float),
    Column("note", Text, nullable=False),
    Column("hidden", Boolean, nullable=False),
    # When its agent or suite was deleted in RubyLab. A new one with the same name does not inherit the run.
    Column("retired_at", Float),
    Column("status", Text, nullable=False),
    Column("stop_reason", Text),
    Column("created_at", Float, nullable=False),
    Column("wall_seconds", Float, nullable=False),
    # Any process can set these, to ask the run's owner to cancel it, or to requeue the trials that have
    # shown no activity since the time `requeue_before`.
    Column("cancel_requested", Boolean, nullable=False),
    Column("requeue_before", Float),
    Column("imported_from", Text),
    # The model family that a judge shares with the agent, if it does.
    Column("kin_judge", Text),
    Column("isolation", Text, server_default="parallel"),
    Column("environment", JSON(none_as_null=True)),
    Column("cluster", Text),
    Column("selection", Text),
    Column("gate", JSON(none_as_null=True)),
    Column("gate_result", JSON(none_as_null=True)),
    # For a recheck, which holds the extra trials of a gate: the run that has the gate. A recheck is left out of every
    # list, and has a negative id so that the numbers of the user's runs have no gaps.
    Column("recheck_of", Integer),
    # The `number` of its prompt in `prompt_versions`.
    Column("prompt_version", Integer),
    # How many of its trials have an earlier run's answer, from which runs, and what they cost there.
    Column("reused", JSON(none_as_null=True)),
    # For a retry that completes the suite: the id of its whole-suite record. See `reusing.py`.
    Column("whole", Integer),
    # For a pipeline that called only its validators: the run whose stored findings they were given.
    Column("findings_from", Integer),
    # For a run that came in a pack: the id that it has in every workspace. Its calls were paid for elsewhere.
    Column("uid", Text),
    # For such a run, and for a regrade of it: where the outputs came from.
    Column("unpacked", JSON(none_as_null=True)),
    # For a variant of an experiment that stops early: the seed of the cases' order, and the decision to drop it.
    Column("shuffle_seed", Integer),
    Column("dropped", JSON(none_as_null=True)),
    # For an unlisted run that is part of a search for a better prompt: its `id` in `prompt_searches`.
    Column("search", Integer),
    # A hash of the address and the other settings of each provider that took part in its answers.
    Column("providers", JSON(none_as_null=True)),
    # When `prune` removed the run's traces.
    Column("pruned_at", Float),
    Index("runs_by_suite", "suite_agent", "suite"),
    Index("runs_by_search", "search"),
    Index("runs_running", "id", sqlite_where=text("status = 'running'")),
    # With this, the number of a run is never used twice.
    sqlite_autoincrement=True,
)

# When each run last changed, so that a list of runs can read only those that have. Triggers give a run a new, higher
# `revision` when it is added, when its row changes and when it is charged for a call. They leave out what happens while
# it is stored as running, since such a run is always read again.
run_changes = Table(
    "run_changes",
    metadata,
    Column("revision", Integer, primary_key=True),
    Column("run_id", Integer, nullable=False),
    Index("run_changes_by_run", "run_id"),
    sqlite_autoincrement=True,
)

# One row for each distinct prompt that an agent has been run with.
prompt_versions = Table(
    "prompt_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("prompt_hash", Text, nullable=False),
    # The document of the agent that first had this prompt, from which the prompt's text is read.
    Column("agent_hash", Text, nullable=False),
    Column("created_at", Float, nullable=False),
    # When the agent was deleted in RubyLab.
    Column("retired_at", Float),
)

# One row for each search for a better prompt. See `prompt_searches.py`.
prompt_searches = Table(
    "prompt_searches",
    metadata,
    Column("id", Integer, primary_key=True),
    # The unlisted run that holds the search's frozen agent and cases.
    Column("record", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("stop_reason", Text),
    # The JSON of a `SearchSetup` and of a `SearchState`.
    Column("setup", Text, nullable=False),
    Column("state", Text, nullable=False),
)

# One row for each trial, with only what lists and totals need. `attempt` is the number of the attempt that counts.
# `revision` grows with each commit, so that a watcher can read only the rows that changed.
trials = Table(
    "trials",
    metadata,
    Column("run_id", Integer, primary_key=True),
    # The trial's index in its run.
    Column("position", Integer, primary_key=True),
    Column("case_id", Text, nullable=False),
    Column("case_hash", Text, nullable=False),
    # Which of the case's repeats this trial is.
    Column("repeat", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("reason", Text),
    Column("summary", Text),
    Column("score", Float),
    Column("seconds", Float),
    Column("breaks_schema", Boolean),
    Column("active_at", Float),
    Column("revision", Integer, nullable=False),
    # The number of items in the answer key, how many of them the agent found, and how many findings it reported.
    # They are null for a trial that has neither a judge's verdict nor an answer key.
    Column("key_items", Integer),
    Column("found", Integer),
    Column("findings", Integer),
    # The kinds of flag that the audit raised, separated by spaces, or null if it raised none.
    Column("signs", Text),
    Column("leaked", Boolean),
    # For a reused trial: the run and the position of the trial in which the agent gave the answer.
    Column("reused_from", Integer),
    Column("reused_position", Integer),
    Index("trials_by_revision", "run_id", "revision"),
    Index("trials_with_errors", "run_id", "reason", sqlite_where=text("status = 'error'")),
    Index("trials_running", "run_id", "active_at", sqlite_where=text("status = 'running'")),
    sqlite_with_rowid=False,
)

# The outcome and the trace of each attempt, as JSON. `to_judge` marks an answer that was stored before it was judged.
attempts = Table(
    "attempts",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("outcome", Text, nullable=False),
    Column("trace", Text, nullable=False),
    Column("to_judge", Boolean, nullable=False, server_default="0"),
)

# The trace so far of a slow attempt, in pieces, so that it can be watched. They are deleted once the attempt is stored.
live_traces = Table(
    "live_traces",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("first_event", Integer, primary_key=True),
    Column("trace", Text, nullable=False),
)

# The ledger: one row for each paid call. A call made outside any run, as when trying a message, names its agent.
calls = Table(
    "calls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", Integer),
    Column("position", Integer),
    Column("attempt", Integer),
    Column("agent", Text),
    Column("role", Text, nullable=False),
    Column("model", Text),
    Column("answered_by", Text),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("cached_tokens", Integer),
    Column("cache_write_tokens", Integer),
    Column("reasoning_tokens", Integer),
    Column("cost_usd", Float),
    Column("abandoned", Boolean, nullable=False),
    Column("at", Float, nullable=False),
    Column("stage", Text, nullable=False, server_default=""),
    Index("calls_by_trial", "run_id", "position", "role", "stage", "cost_usd", "abandoned"),
)

_COUNT_COLUMNS = (
    "passed",
    "failed",
    "errors",
    "ungraded",  # trials whose case expects nothing
    "unscored",  # errors that have no score, because the agent was not at fault
    "schema_violations",
    "key_items",
    "found",
    "findings",
    "judged",  # trials whose `key_items` is not null
    "flagged",  # trials that the audit flagged
    "leaks",
    "scored",  # trials that count in `score_sum`
    "timed",  # trials that count in `seconds_sum`
)

# `tallies` holds each run's sums of `trials`, and `spending` its sums of `calls`. Triggers, which the migrations
# define, update the sums in the same statement as the rows, so the two can never disagree.
tallies = Table(
    "tallies",
    metadata,
    Column("run_id", Integer, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in _COUNT_COLUMNS),
    Column("score_sum", Float, nullable=False),
    Column("seconds_sum", Float, nullable=False),
)

# Calls made outside any run are summed under run 0.
spending = Table(
    "spending",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("role", Text, primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("priced_usd", Float, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("unpriced_calls", Integer, nullable=False),
    Column("abandoned_calls", Integer, nullable=False),
)
