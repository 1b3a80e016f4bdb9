"""pg_haul's benchmarks; scripts/bench runs them.

To add one, put a module in bench/workloads/ with a list WORKLOADS. A workload's function sets up
its tables, describes a `Trial` and passes it to `Bench.compare`, which applies the method.
"""
