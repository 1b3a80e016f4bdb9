"""`pg_haul load --set` against the plain load of the same file."""

from ..data import LINEITEM
from ..method import Bench, Workload
from ..trial import Side, Trial
from .command_load import command

ORDER = 71
PLAIN = "plain load"

# Each expression does real work on a field, and gives the value that the plain load stores.
SETS = {"--set, a price": "extendedprice=translate(extendedprice, '$,', '')::numeric",
        "--set, a date": "shipdate=to_date(shipdate, 'YYYY-MM-DD')"}


def computed(bench: Bench) -> None:
    bench.create(LINEITEM)
    path = bench.file(LINEITEM)
    bench.compare(Trial(
        "pg_haul load --set, lineitem",
        [Side(PLAIN, command(path), against=""),
         *(Side(name, command(path, "--set", value), against=PLAIN)
           for name, value in SETS.items())],
        inputs=[path]))


WORKLOADS = [
    Workload("command-set", "pg_haul load with one --set against the plain load", computed,
             [LINEITEM]),
]
