"""Tables whose cost lies in one kind of value: embeddings, prose, points, ranges, dates."""

from dataclasses import replace
from functools import partial

from ..data import Dataset
from ..method import Bench, Workload
from ..trial import STOCK, Session, Trial, both, copying, file_digest, stock, table_digest

ORDER = 47
EMBEDDINGS = Dataset("embeddings", 30_000, "id bigint, embedding vector(768)", "FORMAT csv")
EMBEDDINGS_BINARY = replace(EMBEDDINGS, shape="embeddings-binary", options="FORMAT binary")
ARTICLES = Dataset("articles", 20_000, "id bigint, body text", "FORMAT csv")
POINTS = Dataset("points", 1_000_000, "id int, name text, place geometry(Point, 4326)",
                 "FORMAT csv")
BOOKINGS = Dataset("bookings", 1_000_000,
                   "email citext, during tstzrange, price money, opens timetz", "FORMAT csv")
US_DATES = Dataset("us-dates", 2_000_000, "id int, day date, moment timestamp", "FORMAT csv")

# Not every type here can be hashed, but each has a binary form.
DIGEST = table_digest("t", row="ROW(record_send(x))")


def load(bench: Bench, name: str, dataset: Dataset, extension: str = "") -> None:
    if extension:
        bench.need_extension(extension)
    bench.create(dataset)
    bench.compare(Trial(name, both(copying(bench.copy_from(dataset))), digest=DIGEST,
                        digest_each_run=False, inputs=[bench.file(dataset)]))


def unload(bench: Bench, name: str, dataset: Dataset) -> None:
    """The table is one that stock COPY has filled."""
    if not bench.wanted(name):
        return
    bench.create(dataset)
    bench.admin.sql(f"SET LOCAL pg_haul.enabled = off; {bench.copy_from(dataset)}")
    bench.admin.sql("VACUUM t")
    path = bench.folder / "out.csv"
    bench.compare(Trial(name, both(copying(f"COPY t TO '{path}' ({dataset.options})")),
                        digest=file_digest(path), reset=lambda _: path.unlink(missing_ok=True)))


def embeddings(bench: Bench) -> None:
    load(bench, "embeddings, in", EMBEDDINGS, "vector")
    load(bench, "embeddings, in, binary", EMBEDDINGS_BINARY)
    unload(bench, "embeddings, out", EMBEDDINGS)


def embeddings_by_command(bench: Bench) -> None:
    bench.need_extension("vector")
    bench.create(EMBEDDINGS)
    path = bench.file(EMBEDDINGS)

    def command(session: Session) -> None:
        session.run("pg_haul", "load", "-q", "-t", "t", path)

    bench.compare(Trial(
        "pg_haul load, embeddings",
        [stock(lambda session: session.psql(f"\\copy t FROM '{path}' (FORMAT csv)")),
         stock(command, "no extension", STOCK)], digest=DIGEST, digest_each_run=False,
        inputs=[path]))


def articles(bench: Bench) -> None:
    load(bench, "articles, in", ARTICLES)
    unload(bench, "articles, out", ARTICLES)


WORKLOADS = [
    Workload("embeddings", "pgvector's vector(768): in as CSV, in as binary, and out", embeddings,
             [EMBEDDINGS, EMBEDDINGS_BINARY]),
    Workload("command-embeddings", "pg_haul load of those without the extension, against \\copy",
             embeddings_by_command, [EMBEDDINGS]),
    Workload("articles", "6 kB of prose in each row, compressed with pglz: in and out", articles,
             [ARTICLES]),
    Workload("points", "PostGIS points as hexadecimal EWKB",
             partial(load, name="points", dataset=POINTS, extension="postgis"), [POINTS]),
    Workload("other-types", "citext, tstzrange, money and timetz",
             partial(load, name="other-types", dataset=BOOKINGS, extension="citext"), [BOOKINGS]),
    Workload("us-dates", "dates with slashes, and times with AM and PM",
             partial(load, name="us-dates", dataset=US_DATES), [US_DATES]),
]
