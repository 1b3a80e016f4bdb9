"""Throwaway PostgreSQL servers that run this checkout's build, for tests, benchmarks and scripts.

    with Cluster(stage()) as cluster:
        conn = cluster.connect()
        conn.execute("CREATE TABLE t (a int)")
        compare(conn, "COPY t FROM STDIN", b"1\\n")
"""

from .cluster import Cluster, scratch_folder
from .copying import (Outcome, Report, Step, compare, copy_in, copy_out, kernels, last_copy,
                      last_steps, run_copy, settings, stored_tuples)
from .installation import ROOT, Installation, make, stage

__all__ = [
    "ROOT", "Cluster", "Installation", "Outcome", "Report", "Step", "compare", "copy_in",
    "copy_out", "kernels", "last_copy", "last_steps", "make", "run_copy", "scratch_folder",
    "settings", "stage", "stored_tuples",
]
