"""Times the commands on a suite of 300 cases of 1 MB each.

uv run python -m benchmarks.large_cases
"""

from benchmarks.everything.commands import measure
from benchmarks.rig import bench_on_a_server, fill

SCRIPT = """
run bot smoke --json
run bot smoke --reuse
compare 1 2
insights 1
export 1 --output ../run.jsonl
"""


def main() -> None:
    with bench_on_a_server(0) as bench:
        suite = fill(bench, 300, length=2**20)
        costs = list(measure(bench.root, SCRIPT))
        with suite.open("r+b") as file:
            # This makes the last case expect something else, so that there is an output to accept.
            file.seek(-len(b'yes"}}\n'), 2)
            file.write(b"not")
        costs += measure(bench.root, "accept 1 c299")
    for name, cost in costs:
        print(f"{name}: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU, {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
