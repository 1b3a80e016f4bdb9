"""One module for each family of workloads: its WORKLOADS, and an ORDER in the report."""
