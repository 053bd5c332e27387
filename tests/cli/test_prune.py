"""The `prune` command."""

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from tests.support.bench import cases, run


async def test_a_script_previews_and_prunes_and_the_run_is_marked(bench, lab):
    bench.suite(cases(40))
    await run(lab)
    preview = bench.json("prune", "--older-than", 0, "--dry-run")
    assert (preview["runs"], preview["freed_bytes"], preview["would_free_bytes"] > 0) == ([1], 0, True)
    assert (await lab.history.run(1)).pruned_at is None
    done = bench.json("prune", "--older-than", 0)
    assert (done["runs"], done["freed_bytes"] > 0) == ([1], True)
    shown = bench.command("show", 1, "--case", "c0").stdout
    assert "The trace was pruned" in shown
    assert "trials  pruned" in shown
    with pytest.raises(RubyLabError, match="0 or more"):
        await lab.pruning.prune(-1)


def test_an_age_with_a_unit_is_refused_in_plain_words(bench):
    done = bench.command("prune", "--older-than", "30d")
    assert (done.returncode, "type a number of days, such as 30" in done.stderr) == (2, True)
