"""Loads from within the database: INSERT ... SELECT and CREATE TABLE AS."""

from ..data import LINEITEM
from ..method import Bench, Workload
from ..trial import PG_HAUL, Action, Session, Side, Trial, copying, executing, stock

ORDER = 48
BATCH_ROWS = 10_000
BATCHES = 50
INDEXES = ("ALTER TABLE t ADD PRIMARY KEY (orderkey, linenumber); "
           "CREATE INDEX ON t (partkey, suppkey)")
FOREIGN_KEY = "ALTER TABLE t ADD FOREIGN KEY (suppkey) REFERENCES source.supplier"
TOOK_PAGES = "SELECT count(*) FROM haul.last_steps() WHERE method = 'whole pages'"


def _sides(run: Action) -> list[Side]:
    """haul.stats counts only COPY, so pg_haul's side looks at the last statement's steps."""
    def checked(session: Session) -> None:
        run(session)
        if not session.value(TOOK_PAGES):
            raise RuntimeError("the server stored the rows itself")

    return [stock(run), Side(PG_HAUL, checked, fast=False)]


def _fill_source(bench: Bench) -> None:
    """The source has a schema of its own, so that it does not count towards the sizes."""
    bench.admin.sql("""DROP SCHEMA IF EXISTS source CASCADE; CREATE SCHEMA source;
                       CREATE TABLE source.supplier (suppkey int PRIMARY KEY);
                       INSERT INTO source.supplier SELECT generate_series(1, 10000)""")
    bench.create(LINEITEM, table="source.lineitem")
    bench.admin.sql(bench.copy_from(LINEITEM, "source.lineitem"))
    bench.admin.sql("VACUUM ANALYZE source.lineitem, source.supplier")


def insert_select(bench: Bench) -> None:
    _fill_source(bench)
    for name, keys in (("insert-select", ""), ("insert-select, indexes", INDEXES),
                       ("insert-select, indexes, foreign key", f"{INDEXES}; {FOREIGN_KEY}")):
        bench.admin.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({LINEITEM.columns}); {keys}")
        bench.compare(Trial(name, _sides(copying("INSERT INTO t TABLE source.lineitem")),
                            digest_each_run=False))


def create_table_as(bench: Bench) -> None:
    _fill_source(bench)
    bench.compare(Trial("create-table-as",
                        _sides(copying("CREATE TABLE t AS TABLE source.lineitem")),
                        reset=executing("DROP TABLE IF EXISTS t"), digest_each_run=False))


def unnest(bench: Bench) -> None:
    """The arrays are written out beforehand, so that the client's share of the time is small."""
    bench.admin.sql("""CREATE TABLE t (id bigint PRIMARY KEY, device int, reading float8,
                                       note text);
                       CREATE INDEX ON t (device)""")
    batches = bench.admin.conn.execute(f"""
        SELECT array_agg(n)::text, array_agg(abs(hashint4(n)) % 5000)::text,
               array_agg(n % 1000 / 8.0)::text, array_agg(left(md5(n::text), 20))::text
        FROM generate_series(0, {bench.scaled(BATCHES) * BATCH_ROWS - 1}) AS n
        GROUP BY n / {BATCH_ROWS} ORDER BY n / {BATCH_ROWS}""").fetchall()

    def run(session: Session) -> None:
        for arrays in batches:
            session.rows += session.conn.execute(
                "INSERT INTO t SELECT * FROM unnest(%s::bigint[], %s::int[], %s::float8[], "
                "%s::text[])", arrays).rowcount

    bench.compare(Trial("batches by unnest", _sides(run)))


WORKLOADS = [
    Workload("insert-select", "INSERT ... SELECT of lineitem: bare, indexed, with a foreign key",
             insert_select, [LINEITEM]),
    Workload("create-table-as", "CREATE TABLE AS of lineitem", create_table_as, [LINEITEM]),
    Workload("unnest", "batches of 10,000 rows as arrays, into an indexed table", unnest),
]
