"""The memory for a statement's indexes is bounded."""

import random
from pathlib import Path

import pytest

from harness import last_steps


@pytest.mark.any_major
def test_few_sort_tasks_are_under_way_if_their_runs_are_large(new_cluster, folder):
    """Shared buffers count as the backend's memory once it touches them, so they are few."""
    def peak_megabytes():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) // 1024

    keys = random.Random(0).sample(range(10**5), 14_000)
    (folder / "in").write_text("".join(f"{key}\t{key}\n" for key in keys))

    # With an arena for each thread, the peak would depend on which thread does which task.
    conn = new_cluster({"shared_buffers": "1MB"}, env={"MALLOC_ARENA_MAX": "1"}).connect()
    status = Path(f"/proc/{conn.info.backend_pid}/status")
    conn.execute("""CREATE EXTENSION IF NOT EXISTS pg_haul;
                    CREATE UNLOGGED TABLE t (a bigint, b bigint); SET pg_haul.min_bytes = 0;
                    SET pg_haul.threads = 1; SET maintenance_work_mem = '4MB';"""
                 + f"CREATE INDEX ON t ({', '.join('ab' * 16)});" * 32)
    before = peak_megabytes()
    conn.execute(f"TRUNCATE t; COPY t FROM '{folder}/in'")
    assert {step.method for step in last_steps(conn) if step.step == "index"} == {
        "in one sorted pass"}

    # One task's runs take 9 MB here. A full ring of them would bring the peak to 53 MB.
    assert peak_megabytes() - before < 44
