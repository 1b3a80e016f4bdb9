"""pg_haul's benchmarks; scripts/bench runs them.

To add one, put a module in bench/workloads/ with a list WORKLOADS. A workload's function sets up
its tables, describes a `Trial` and passes it to `Bench.compare`, which applies the method.

A run keeps every sample (results.py), and summary.py reduces those to rows. The published rows are
in timings.csv and figures.csv. page.py chooses the ones that the manual shows, and labels them.
"""
