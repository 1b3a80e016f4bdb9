"""Runs a program (by default psql) against a throwaway server that has this checkout's build."""

import argparse
import signal
import subprocess
import sys

from . import Cluster, stage


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/server [--pg N]", description=__doc__)
    parser.add_argument("-c", dest="config", action="append", default=[], metavar="NAME=VALUE",
                        help="a server setting")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the program and its arguments")
    options = parser.parse_args()
    with Cluster(stage(), dict(item.split("=", 1) for item in options.config)) as cluster:
        cluster.run("psql", "-Xc", "CREATE EXTENSION pg_haul")
        print(f"PostgreSQL {cluster.major}: {cluster.dsn()}, log in {cluster.log_path}",
              file=sys.stderr)
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program.
        status = subprocess.run(options.program or ["psql"], env=cluster.env()).returncode
        if status != 0:
            print(f"The server's log ends:\n{cluster.log()[-2000:]}", file=sys.stderr)
        return status


if __name__ == "__main__":
    sys.exit(main())
