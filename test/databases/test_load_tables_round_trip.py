"""load --tables reads back what dump --schema writes, in every format."""

import subprocess

import pytest

from test_load_tables import contents, load

SCHEMA = r'''
    CREATE TABLE "Album" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text, best int,
                          size int GENERATED ALWAYS AS (length(title)) STORED);
    CREATE TABLE album (id serial PRIMARY KEY, "Album" int REFERENCES "Album", price numeric(5, 2),
                        up int REFERENCES album);
    ALTER TABLE "Album" ADD FOREIGN KEY (best) REFERENCES album;
    CREATE TABLE empty (id int, note text);
    CREATE TABLE parted (id int, day date) PARTITION BY RANGE (id);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (2);
    CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
    CREATE TABLE elder (id int);
    CREATE TABLE heir (note text) INHERITS (elder);
    CREATE TABLE bare ();
    CREATE TABLE computed (one int GENERATED ALWAYS AS (1) STORED);
    CREATE VIEW seen AS TABLE heir'''
ROWS = r'''
    INSERT INTO "Album" (title) VALUES ('a,"b"'), (''), (NULL), (E'x\ny\\.');
    INSERT INTO album ("Album", price, up) VALUES (1, 1.50, 2), (4, NULL, 1);
    UPDATE "Album" SET best = 2;
    INSERT INTO parted VALUES (1, '2024-01-02'), (2, NULL);
    INSERT INTO elder VALUES (1);
    INSERT INTO heir VALUES (2, 'a note')'''
ODD_NAMES = ['"a.b"', '"a/b"', '".c"', '"-"', '"50%2E"', '"x.csv"', '"q""\n"', '"Größe"', '" "',
             '"_"', '"x.reasons"', '"' + "é" * 31 + '"']


def dump(site, *arguments):
    subprocess.run([site.cluster.installation.program("pg_haul"), "dump", "-o", "in/", *arguments],
                   env=site.env, cwd=site.folder, check=True)


FORMS = ["csv", "tsv --compress gzip", "text --compress lz4", "binary --compress zstd", "jsonl",
         "parquet", "arrow"]


# Each format runs on one kind of server, and under --long on the other too.
@pytest.mark.parametrize("site, form", [
    pytest.param(kind, form, marks=[pytest.mark.long] * ((number + turn) % 2))
    for number, form in enumerate(FORMS) for turn, kind in enumerate(["extension", "stock"])
], indirect=["site"])
def test_a_dumped_schema_comes_back(site, new_site, installation, form):
    if form in ("parquet", "arrow") and not (
            installation.pkglibdir / "pg_haul" / "pg_haul_arrow").exists():
        pytest.skip("Apache Arrow is not installed; run scripts/arrow")
    source = new_site(site.cluster, site.extension)
    for each in (source, site):
        each.sql(SCHEMA + "".join(f"; CREATE TABLE {name} (id int)" for name in ODD_NAMES))
    source.sql(ROWS + "".join(f"; INSERT INTO {name} VALUES ({number})"
                              for number, name in enumerate(ODD_NAMES)))
    dump(source, "--schema", source.schema, "--format", *form.split())
    load(site, "--truncate", "--reset-sequences", "--fail-on-warning")
    assert contents(site) == contents(source)
    assert site.value('INSERT INTO "Album" DEFAULT VALUES RETURNING id') == 5


@pytest.mark.parametrize("form", ["csv", "text"])
@pytest.mark.parametrize("values", [["word", "x"], ["x", " ", "word", "y"]])
def test_a_row_that_holds_its_columns_name_comes_back(stock_site, form, values):
    stock_site.sql("CREATE TABLE t (word text)")
    stock_site.conn.execute("INSERT INTO t SELECT unnest(%s::text[])", [values])
    dump(stock_site, "--schema", stock_site.schema, "--format", form)
    load(stock_site, "--truncate")
    assert stock_site.rows("TABLE t") == [(value,) for value in values]


def test_a_dump_of_several_schemas_goes_back_to_each(stock_site, new_site):
    sites = [stock_site, new_site(stock_site.cluster, False)]
    for each in sites:
        each.sql(f"CREATE TABLE t AS SELECT '{each.schema}'::text AS home")
    dump(stock_site, *(f"--schema={each.schema}" for each in sites))
    for each in sites:
        each.sql("DROP TABLE t")
    load(stock_site, "--create")
    assert [each.rows() for each in sites] == [[(each.schema,)] for each in sites]
