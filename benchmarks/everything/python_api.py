"""Times each function of the Python API in a process of its own, start-up included."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Cost, timed

_LISTED = "[{{'input': str(n), 'expected_output': str(n)}} for n in range({tenth})]"
_TWO_PROMPTS = "'bot', 'smoke', vary={{'prompt_version': [1, 2]}}, limit={tenth}, concurrency=64"
# Each expression must be true, which also makes it read what it was given.
CALLS = {
    "run": "rubylab.run('bot', 'smoke', limit={tenth}, concurrency=64).failures",
    "run_async": "asyncio.run(rubylab.run_async('bot', 'smoke', limit={tenth}, concurrency=64)).to_dict()",
    "run, with reuse": "rubylab.run('bot', 'smoke', reuse=True).reused",
    "run, with a callable and a list": f"rubylab.run(str, {_LISTED}, name='listed').total",
    "bench": f"rubylab.bench({_TWO_PROMPTS}).leaders",
    "bench_async": f"asyncio.run(rubylab.bench_async({_TWO_PROMPTS})).leaders",
    "compare": "rubylab.compare(1, 2).fixed",
    "compare_async": "asyncio.run(rubylab.compare_async(1, 2)).to_dict()",
}


def measure(root: Path, tenth: int) -> Iterator[tuple[str, Cost]]:
    for name, call in CALLS.items():
        script = f"import asyncio, rubylab_tui as rubylab; assert {call.format(tenth=tenth)}"
        yield f"rubylab.{name}", timed([sys.executable, "-c", script], root)
