"""Logged tables as they are in production: indexes, defaults, constraints and partitions."""

from dataclasses import replace

from ..data import DOCUMENTS, LINEITEM, LINEITEM_BAD, LINEITEM_LATER, LINEITEM_NAMES, Dataset
from ..method import Bench, Unavailable, Workload
from ..trial import Action, Session, Trial, both, copying, executing, table_digest

ORDER = 40
INDEXES = "ALTER TABLE t ADD PRIMARY KEY (orderkey, linenumber); CREATE INDEX ON t (partkey)"
ACCOUNTS = Dataset("accounts", 1_500_000, "id uuid PRIMARY KEY, email text {} UNIQUE, "
                   "joined timestamptz", "FORMAT csv")
PAYMENTS = Dataset("payments", 2_000_000, "amount int CHECK (amount > 0), note text", "FORMAT csv")


def _replacing(statement: str) -> Action:
    def run(session: Session) -> None:
        with session.conn.transaction():
            session.sql("TRUNCATE t")
            session.copy(statement)

    return run


def indexed(bench: Bench) -> None:
    bench.create(LINEITEM)
    bench.admin.sql(INDEXES)
    bench.compare(Trial("lineitem-indexed, truncated",
                        both(_replacing(bench.copy_from(LINEITEM))),
                        inputs=[bench.file(LINEITEM)]))


def indexed_append(bench: Bench) -> None:
    bench.create(LINEITEM)
    bench.admin.sql(INDEXES)
    bench.compare(Trial("lineitem-indexed, appended",
                        both(copying(bench.copy_from(LINEITEM_LATER))),
                        reset=_replacing(bench.copy_from(LINEITEM)),
                        inputs=[bench.file(LINEITEM_LATER)]))


def defaults(bench: Bench) -> None:
    bench.admin.sql(f"""CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY, {LINEITEM.columns},
                                        created_at timestamptz DEFAULT now(),
                                        CHECK (quantity > 0))""")
    bench.compare(Trial(
        "lineitem, identity, default, CHECK",
        both(copying(bench.copy_from(LINEITEM, f"t ({LINEITEM_NAMES})"))),
        reset=executing("TRUNCATE t RESTART IDENTITY"), inputs=[bench.file(LINEITEM)],
        digest=table_digest("t", row=f"ROW(id, {LINEITEM_NAMES}, created_at IS NULL)")))


def accounts(bench: Bench) -> None:
    for name, collation in (("accounts", ""), ("accounts, ICU", 'COLLATE "en-US-x-icu"')):
        bench.create(replace(ACCOUNTS, columns=ACCOUNTS.columns.format(collation)))
        bench.compare(Trial(name, both(copying(bench.copy_from(ACCOUNTS))),
                            inputs=[bench.file(ACCOUNTS)]))


def generated_ids(bench: Bench) -> None:
    bench.admin.sql(f"""CREATE TABLE t (id bigserial PRIMARY KEY, {PAYMENTS.columns},
                                        token uuid DEFAULT gen_random_uuid(),
                                        created_at timestamptz DEFAULT now())""")
    bench.compare(Trial(
        "generated-ids", both(copying(bench.copy_from(PAYMENTS, "t (amount, note)"))),
        reset=executing("TRUNCATE t RESTART IDENTITY"), inputs=[bench.file(PAYMENTS)],
        digest=table_digest("t", row="ROW(id, amount, note, token IS NULL, created_at IS NULL)")))


def partitions(bench: Bench) -> None:
    bench.admin.sql(f"CREATE TABLE t ({LINEITEM.columns}) PARTITION BY RANGE (shipdate)")
    months = [f"'{1992 + month // 12}-{month % 12 + 1}-1'" for month in range(85)]
    bench.admin.sql(";".join(
        f"CREATE TABLE t{number} PARTITION OF t FOR VALUES FROM ({first}) TO ({following})"
        for number, (first, following) in enumerate(zip(months, months[1:]))))
    bench.compare(Trial(
        "lineitem, 84 partitions", both(copying(bench.copy_from(LINEITEM))),
        digest=table_digest("t", row="ROW(tableoid, x.*)"), inputs=[bench.file(LINEITEM)]))


def documents(bench: Bench) -> None:
    bench.create(DOCUMENTS)
    bench.compare(Trial("documents", both(copying(bench.copy_from(DOCUMENTS))),
                        inputs=[bench.file(DOCUMENTS)]))


def bad_rows(bench: Bench) -> None:
    if bench.installation.major < 17:
        raise Unavailable("ON_ERROR came with PostgreSQL 17")
    bench.create(LINEITEM_BAD)
    statement = f"COPY t FROM '{bench.file(LINEITEM_BAD)}' (FORMAT csv, ON_ERROR ignore)"
    bench.compare(Trial("lineitem, ON_ERROR ignore", both(copying(statement)),
                        inputs=[bench.file(LINEITEM_BAD)]))


WORKLOADS = [
    Workload("indexed", "lineitem with two indexes, truncated in the same transaction", indexed,
             [LINEITEM]),
    Workload("indexed-append", "the same, appended to as many rows", indexed_append,
             [LINEITEM, LINEITEM_LATER]),
    Workload("defaults", "lineitem with an identity column, a now() default and a CHECK", defaults,
             [LINEITEM]),
    Workload("accounts", "a random uuid key and a unique address, bytewise and under ICU", accounts,
             [ACCOUNTS]),
    Workload("generated-ids", "a serial key, a random uuid, a now() default and a CHECK",
             generated_ids, [PAYMENTS]),
    Workload("partitions", "lineitem into 84 monthly partitions", partitions, [LINEITEM]),
    Workload("documents", "jsonb, text[], and a toasted value in one row of 200", documents,
             [DOCUMENTS]),
    Workload("bad-rows", "lineitem with one bad row in a thousand, ON_ERROR ignore", bad_rows,
             [LINEITEM_BAD]),
]
