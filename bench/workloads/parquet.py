"""Parquet in both directions, against stock COPY with the same rows as CSV."""

from pathlib import Path

from .. import data
from ..data import LINEITEM
from ..method import Bench, Unavailable, Workload
from ..trial import PG_HAUL, Action, Session, Side, Trial, copying, stock, table_digest
from .unloads import fill

ORDER = 35


def need_arrow(bench: Bench) -> None:
    if not (bench.installation.pkglibdir / "pg_haul/pg_haul_arrow").exists():
        raise Unavailable("Apache Arrow is not installed; run scripts/arrow")


def lineitem_parquet(bench: Bench) -> Path:
    """As pg_haul writes it by default: snappy, with dictionaries where they fit."""
    def make(path: Path) -> None:
        fill(bench, LINEITEM)
        bench.admin.psql(f"\\copy t TO '{path}' (FORMAT parquet)")

    need_arrow(bench)
    return data.cached(f"lineitem-{bench.scaled(LINEITEM.rows)}.parquet", make)


def parquet_load(bench: Bench) -> None:
    path = lineitem_parquet(bench)
    bench.create(LINEITEM, "UNLOGGED")
    bench.compare(Trial(
        "lineitem from Parquet (stock: CSV)",
        [stock(copying(bench.copy_from(LINEITEM))),
         Side(PG_HAUL, copying(f"COPY t FROM '{path}' (FORMAT parquet)"))],
        inputs=[path]))


def parquet_unload(bench: Bench) -> None:
    need_arrow(bench)
    fill(bench, LINEITEM)
    paths = {name: bench.folder / f"out.{name}" for name in ("csv", "parquet")}

    def unload(name: str) -> Action:
        return copying(f"COPY t TO '{paths[name]}' (FORMAT {name})")

    def reset(_session: Session) -> None:
        for path in paths.values():
            path.unlink(missing_ok=True)

    def digest(session: Session) -> object:
        name = next(name for name, path in paths.items() if path.exists())
        bench.create(LINEITEM, "UNLOGGED", "kept")
        bench.admin.sql(f"COPY kept FROM '{paths[name]}' (FORMAT {name})")
        found = table_digest("kept")(session)
        session.sql("DROP TABLE kept")
        return found

    bench.compare(Trial("lineitem to Parquet (stock: CSV)",
                        [stock(unload("csv")), Side(PG_HAUL, unload("parquet"))],
                        reset=reset, digest=digest, digest_each_run=False))


WORKLOADS = [
    Workload("parquet-load", "lineitem from Parquet, against stock COPY from CSV", parquet_load,
             [LINEITEM, lineitem_parquet]),
    Workload("parquet-unload", "lineitem to Parquet, against stock COPY to CSV", parquet_unload,
             [LINEITEM]),
]
