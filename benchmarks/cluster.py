"""Throughput on one worker and on four, and the most trials a second that the coordinator gets through.

uv run python -m benchmarks.cluster
"""

import statistics

from benchmarks.rig import bench_on_a_server, fill, timed_run
from tests.support.bench import Bench
from tests.support.cluster import running_cluster

THREADS, ROUNDS = 16, 3


def throughput(bench: Bench, workers: int, cases: int, threads: int = THREADS) -> tuple[float, float]:
    """Trials a second by the run's own wall time, and the coordinator's CPU a trial in seconds."""
    fill(bench, cases)
    fill(bench, 1, "one")
    with running_cluster(bench.root.with_name(f"cluster-{workers}"), workers, threads) as cluster:
        start = timed_run(bench, "one", 1, "--cluster", cluster.address).cpu
        cpu = [timed_run(bench, "smoke", workers * threads, "--cluster", cluster.address).cpu for _ in range(ROUNDS)]
    walls = [run["wall_seconds"] for run in bench.json("runs")[:ROUNDS]]
    return cases / statistics.median(walls), (statistics.median(cpu) - start) / cases


def main() -> None:
    with bench_on_a_server(1.0) as bench:
        one, four = (throughput(bench, workers, 5 * THREADS * workers)[0] for workers in (1, 4))
        print(f"Trials of 1 s: {one:.1f} a second on one worker, {four:.1f} on four, {four / one:.2f} times")
    with bench_on_a_server(0) as bench:
        most, cpu = throughput(bench, 2, 2000, 64)
        print(f"Trials of no time: {most:.0f} a second, with {cpu * 1000:.1f} ms of the coordinator's CPU each")


if __name__ == "__main__":
    main()
