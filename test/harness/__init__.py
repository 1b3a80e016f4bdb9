"""Throwaway PostgreSQL servers that run this checkout's build, for tests, benchmarks and scripts.

    with Cluster(stage()) as cluster:
        conn = cluster.connect()
        conn.execute("CREATE TABLE t (a int)")
        compare(conn, "COPY t FROM STDIN", b"1\\n")
"""

from .cluster import Cluster, scratch_folder
from .comparison import compare, compare_appends
from .copying import (Outcome, Report, Step, copy_in, copy_out, kernels, last_copy, last_steps,
                      run_copy, settings, stored_tuples)
from .indexes import assert_indexes_answer
from .installation import ROOT, Installation, make, stage
from .modules import server_module

__all__ = [
    "ROOT", "Cluster", "Installation", "Outcome", "Report", "Step", "assert_indexes_answer",
    "compare", "compare_appends", "copy_in", "copy_out", "kernels", "last_copy", "last_steps",
    "make", "run_copy", "scratch_folder", "server_module", "settings", "stage", "stored_tuples",
]
