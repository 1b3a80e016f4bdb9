"""A whole schema, shaped like TPC-H's: one COPY for each table, with all keys in place."""

from functools import partial

from ..data import LINEITEM, Dataset
from ..method import Bench, Workload
from ..trial import PG_HAUL, Action, Session, Side, Trial, both, executing, table_digest

ORDER = 45
MB = 1e6
STATEMENTS = 200
LARGE_PARENT_ROWS = 10_000_000

CONTACT = "name char(25), address varchar(40), nationkey int, phone char(15), acctbal numeric(15,2)"

# Each table's columns and primary key, parents first.
TABLES = {
    "region": ("regionkey int, name char(25), comment varchar(152)", "regionkey"),
    "nation": ("nationkey int, name char(25), regionkey int, comment varchar(152)", "nationkey"),
    "supplier": (f"suppkey int, {CONTACT}, comment varchar(101)", "suppkey"),
    "customer": (f"custkey int, {CONTACT}, mktsegment char(10), comment varchar(117)", "custkey"),
    "part": ("partkey int, name varchar(55), mfgr char(25), brand char(10), type varchar(25), "
             "size int, container char(10), retailprice numeric(15,2), comment varchar(23)",
             "partkey"),
    "partsupp": ("partkey int, suppkey int, availqty int, supplycost numeric(15,2), "
                 "comment varchar(199)", "partkey, suppkey"),
    "orders": ("orderkey bigint, custkey int, orderstatus char(1), totalprice numeric(15,2), "
               "orderdate date, orderpriority char(15), clerk char(15), shippriority int, "
               "comment varchar(79)", "orderkey"),
    "lineitem": (LINEITEM.columns, "orderkey, linenumber"),
}
INDEXES = ["orders (custkey)", "lineitem (partkey, suppkey)", "lineitem (shipdate)"]

# A child and its parent, whose primary key has the same names in both.
REFERENCES = [("nation", "region"), ("supplier", "nation"), ("customer", "nation"),
              ("partsupp", "part"), ("partsupp", "supplier"), ("orders", "customer"),
              ("lineitem", "orders"), ("lineitem", "partsupp")]


def datasets(factor: int = 1) -> dict[str, Dataset]:
    """The generator takes the size of lineitem, whichever table it writes."""
    return {name: Dataset(f"tpch-{name}", LINEITEM.rows * factor, columns, "FORMAT csv")
            for name, (columns, _) in TABLES.items()}


def schema(with_foreign_keys: bool) -> str:
    return ";\n".join([
        *(f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({key}))"
          for name, (columns, key) in TABLES.items()),
        *(f"CREATE INDEX ON {index}" for index in INDEXES),
        *(f"ALTER TABLE {child} ADD FOREIGN KEY ({TABLES[parent][1]}) REFERENCES {parent}"
          for child, parent in REFERENCES if with_foreign_keys)])


def loading(bench: Bench, factor: int = 1) -> Action:
    statements = [bench.copy_from(dataset, name) for name, dataset in datasets(factor).items()]

    def run(session: Session) -> None:
        for statement in statements:
            session.copy(statement)

    return run


EMPTYING = executing(f"TRUNCATE {', '.join(TABLES)}")


def load(bench: Bench, name: str, with_foreign_keys: bool) -> None:
    bench.admin.sql(schema(with_foreign_keys))
    bench.compare(Trial(name, both(loading(bench)), reset=EMPTYING, digest=table_digest(*TABLES),
                        digest_each_run=False,
                        inputs=[bench.file(dataset) for dataset in datasets().values()]))


def growth(bench: Bench) -> None:
    bench.admin.sql(schema(with_foreign_keys=True))
    small, large = (bench.compare(Trial(name, [Side(PG_HAUL, loading(bench, factor))],
                                        reset=EMPTYING, digest=lambda session: session.rows))
                    for name, factor in (("tpch, once", 1), ("tpch, ten times", 10)))
    if small and large:
        once, tenfold = small.side(PG_HAUL), large.side(PG_HAUL)
        bench.figure("private memory", once.server_memory / MB, "MB")
        bench.figure("private memory at ten times the rows", tenfold.server_memory / MB, "MB")
        bench.figure("time at ten times the rows", tenfold.seconds() / once.seconds(), "times")


def small_loads(bench: Bench) -> None:
    """Unlogged, so that no commit waits for the disk. Each load refers to other parents."""
    parents = bench.scaled(LARGE_PARENT_ROWS)
    bench.admin.sql(f"""CREATE UNLOGGED TABLE parent AS SELECT generate_series(1, {parents}) AS id;
                        ALTER TABLE parent ADD PRIMARY KEY (id);
                        CREATE UNLOGGED TABLE t (id int, parent int REFERENCES parent)""")
    bench.admin.sql("VACUUM ANALYZE parent")
    script = bench.folder / "statements.sql"
    script.write_text("".join(
        "COPY t FROM STDIN;\n"
        + "".join(f"{row}\t{row * 7_368_787 % parents + 1}\n" for row in range(first, first + 100))
        + "\\.\n" for first in range(0, 100 * STATEMENTS, 100)))
    bench.compare(Trial("100 rows that refer to a large table", both(
        lambda session: session.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script))))


WORKLOADS = [
    Workload("tpch-keys", "eight tables with their primary keys and three more indexes",
             partial(load, name="tpch-keys", with_foreign_keys=False), [*datasets().values()]),
    Workload("tpch", "the same with eight foreign keys",
             partial(load, name="tpch", with_foreign_keys=True), [*datasets().values()]),
    Workload("tpch-growth", "the time and memory of tpch at ten times the rows", growth,
             [*datasets(10).values()]),
    Workload("small-children", "loads of 100 rows with a foreign key to ten million", small_loads),
]
