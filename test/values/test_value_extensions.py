"""The types of pgvector, PostGIS and citext are converted, once their first values have agreed."""

import random
import struct

import pytest

from harness import compare, copy_in, copy_out, last_copy, last_steps, settings
from harness.extensions import create_extension
from value_checks import (FAST, FORMATS, as_binary, as_text, binary_values, check_both_ways,
                          check_loads, check_unloads)
from value_samples import Family, arrays, digits, mutated, sign, texts

CHECKED = 8  # the first values of a statement, which go to the type's own function


def element(rng):
    value = rng.gauss(0, 0.04) * rng.choice([1, 1, 1, 1e-3, 1e-6, 100, 1e4])
    single = struct.unpack("f", struct.pack("f", value))[0]

    # Halfway between two floats, and just beside that, is where rounding goes wrong.
    halfway = struct.unpack("d", struct.pack("q", struct.unpack("q", struct.pack("d", single))[0]
                                             + 2 ** 28))[0]
    return rng.choice([repr(value), repr(single), f"{single:.9g}", f"{value:.6f}", f"{value:.3e}",
                       f"{halfway:.{rng.randint(14, 45)}f}", repr(2.0 ** rng.randint(-26, 15)),
                       repr((rng.randrange(4096) + 0.5) * 2.0 ** rng.choice([-24, -12, 0])),
                       sign(rng) + "0." + digits(rng, 34), rng.choice(["0", "-0", "0.0", "1"])])


def vectors(count):
    def ordinary(rng):
        items = (element(rng) for _ in range(count or rng.choice([1, 2, 3, 4, 5, 8, 9, 40])))
        return "[" + rng.choice([",", ", "]).join(items) + "]"

    odd = ["", " ", "1.", ".5", "-.5", "+1", "- 1", "1e", "1e-50", "1e-45", "1e39", "3.4028235e38",
           "3.4028236e38", "65504", "65519.99", "65520", "2.98e-8", "2.99e-8", "nan", "inf", "0x10",
           " 1 ", "\t1", "1 2", "1]", "0..1", "0.1.", "a.1", "0.1234567890123456x", "1_0", "--1"]
    return Family(ordinary, [
        *("[" + "0," * ((count or 1) - 1) + text + "]" for text in odd), "[", "]", "[]", "[1,2,3",
        "1,2,3", "{1,2,3}", " [1,2,3] ", "[1,2,3]x", "[1,2]", "[1,2,3,4]", "[1,2,3,]", "[[1,2,3]]",
        *("[" + "1," * more + "1]" for more in (15999, 16000))], "019.-,[] e")


def ewkb(kind=1, srid=None, *place, order="<"):
    head = struct.pack(order + "BI", order == "<", kind | (srid is not None) << 29)
    return (head + (b"" if srid is None else struct.pack(order + "i", srid))
            + struct.pack(f"{order}{len(place)}d", *place)).hex()


Z, M = 1 << 31, 1 << 30


def points(srids, flags):
    def ordinary(rng):
        srid, flag = rng.choice(srids), rng.choice(flags)
        place = [rng.uniform(-180, 180), rng.uniform(-90, 90), 1.5, -2.5]
        place = place[:2 + bin(flag).count("1")]
        if flag == 0 and rng.random() < 0.3:
            return (f"SRID={srid};" * (srid is not None) + rng.choice(["POINT(", "POINT ("])
                    + f"{place[0]:.{rng.randrange(18)}f} {place[1]!r})")
        return rng.choice([str, str.upper])(ewkb(1 | flag, srid, *place, order=rng.choice("<<>")))

    nan = float("nan")
    return Family(ordinary, [
        *(ewkb(1, srid, 1, 2) for srid in (None, -1, 0, 1, 3857, 4269, 4326, 998999, 999000,
                                           999999, 10 ** 6, 2 ** 24 + 4326)),
        *(ewkb(1, 4326, *place) for place in ((nan, nan), (nan, 1), (1, nan), (180, -90), (181, 0),
                                              (0, 90 + 1e-11), (float("inf"), 0), (1,), (1, 2, 3))),
        *(ewkb(kind, 4326, 1, 2, 3) for kind in (1 | Z, 1 | M, 1001, 2001, 1 | 1 << 28)),
        ewkb(1 | Z | M, 4326, 1, 2, 3, 4), ewkb(1 | Z, 4326, 1, 2, nan), ewkb(0, 4326, 1, 2),
        ewkb(1, None, 1, 2) + "0", "02" + ewkb(1, None, 1, 2)[2:], "SRID=4326;" + ewkb(1, 0, 1, 2),
        *(f"POINT({text})" for text in ("1", "1 2 3", "1,2", "1  2", "1. 2", ".5 -.5", "1.e1 2",
                                        "1e1 2E-1", "+1 2", "1e999 2", "nan nan", "inf 2", "-0 0")),
        "POINT EMPTY", "point(1 2)", "POINT(1 2) ", "POINT(1 2))", "POINT Z (1 2 3)",
        *(f"SRID={srid};POINT(1 2)" for srid in ("", -1, 0, "04326", 3857, 999999, 10 ** 6)),
        "MULTIPOINT(1 2)", "LINESTRING(1 2,3 4,5 6)", "POLYGON((0 0,1 0,1 1,0 0))",
        '{"type":"Point","coordinates":[1,2]}'], "012EFG .(")


# The column's type, its extension, and its values.
TYPES = {
    "vector": ("vector", vectors(0)), "vector(3)": ("vector", vectors(3)),
    "halfvec": ("vector", vectors(0)), "halfvec(3)": ("vector", vectors(3)),
    "vector(2)[]": ("vector", arrays(vectors(2))),
    "citext": ("citext", texts(70)), "citext[]": ("citext", arrays(texts(9))),
    "geometry": ("postgis", points([None, 0, 4326, 998999], [0, 0, Z, M, Z | M])),
    "geometry(Point, 4326)": ("postgis", points([None, 4326], [0])),
    "geometry(PointZ)": ("postgis", points([None, 3857], [Z])),
    "geometry(GeometryM, 3857)": ("postgis", points([None, 3857], [M])),
    "geography": ("postgis", points([None, 4326], [0, 0, Z, M, Z | M])),
    "geography(Point)": ("postgis", points([None, 0, 4326], [0])),
}


@pytest.fixture(scope="module")
def shared(server):
    """One database for the real extensions, since PostGIS takes a second to create."""
    with server.connect() as admin:
        admin.execute("CREATE DATABASE extension_types")
    with server.connect("extension_types") as connection:
        yield connection


@pytest.fixture
def table(shared):
    """table(type, extension) makes t with a column of that type, and returns the connection."""
    def create(name, extension):
        create_extension(shared, extension)
        shared.execute(f"DROP TABLE IF EXISTS t; CREATE UNLOGGED TABLE t (v {name})")
        return shared

    return create


def first_values(rng, family):
    """Values that pass the check.  An array does so only if it has an element."""
    values = (family.ordinary(rng) for _ in range(200))
    return [text for text in values if len(text) < 200 and text.strip("{NUL, }")][:CHECKED]


@pytest.mark.seeds(1)
@pytest.mark.parametrize("name", TYPES)
def test_only_the_first_ordinary_values_are_handed_back(table, name, seed):
    rng = random.Random(f"{name} {seed}")
    extension, family = TYPES[name]
    conn = table(name, extension)
    values = [None if rng.random() < 0.1 else family.ordinary(rng) for _ in range(400)]
    values = first_values(rng, family) + [text for text in values if len(text or "") < 1500]
    assert check_both_ways(conn, values) == (CHECKED, 2 * CHECKED, CHECKED)


@pytest.mark.seeds(1)
@pytest.mark.parametrize("name", TYPES)
def test_odd_and_broken_values_end_as_on_the_server(table, name, seed):
    rng = random.Random(f"{name} {seed}")
    extension, family = TYPES[name]
    conn = table(name, extension)
    first = first_values(rng, family)
    odd = ["", *family.odd, *(mutated(rng, text, family.alphabet) for text in first * 3)]

    # PostGIS itself searches past the end of a value for the semicolon after an SRID.
    odd = [text for text in odd if ";" in text or not text.startswith("SRID=")]
    check_loads(conn, FORMATS["text"], [as_text([*first, text]) for text in odd])
    check_unloads(conn)

    sent = binary_values(conn)
    odd = [b"", *(mutated(rng, rng.choice(sent), b"\0\1\3\x20\x7c\x7f\x80\xff") for _ in range(24))]
    if extension == "postgis":  # Before 3.5, an empty value crashes its receive function.
        odd = [value for value in odd if value]
    if extension == "vector":
        odd += [struct.pack(">hh", count, unused) + body for count, unused, body in (
            (0, 0, b""), (1, 1, bytes(4)), (1, 0, b"\x7f\x80\0\0"), (1, 0, b"\xfc\0"),
            (3, 0, bytes(8) + b"\xff\xc0\0\0"), (3, 0, bytes(4) + b"\x7e\0"), (2, 0, bytes(8)))]
    check_loads(conn, FORMATS["binary"], [as_binary([*sent[:CHECKED], value]) for value in odd])
    check_unloads(conn)


@pytest.mark.parametrize("name", ["geometry(MultiPoint, 4326)", "geography(Point, 4269)"])
def test_points_that_the_column_changes_or_looks_up_go_to_the_server(table, name):
    conn = table(name, "postgis")
    values = [ewkb(1, int(name[-5:-1]), n, 2) for n in range(20)]
    failed, deferred = check_loads(conn, FORMATS["text"], [as_text(values)])
    assert deferred == (1 if failed else 20)  # PostGIS 3.3 makes no MultiPoint of a point.


def test_every_half_is_printed_and_read_back(table):
    conn = table("halfvec", "vector")
    finite = [bits for bits in range(1 << 16) if bits & 0x7C00 != 0x7C00]
    copy_in(conn, FORMATS["binary"], as_binary(
        struct.pack(">hh256H", 256, 0, *finite[at:at + 256]) for at in range(0, len(finite), 256)))
    with settings(conn, {"extra_float_digits": -3}):
        values = [text for text, in conn.execute("SELECT v::text FROM t")]
        assert check_both_ways(conn, values) == (CHECKED, 2 * CHECKED, CHECKED)


@pytest.mark.parametrize("name, extension, ordinary, repeats", [
    ("vector(768)", "vector", vectors(768).ordinary, 20),
    ("citext", "citext", lambda rng: digits(rng, 9), 5000)], ids=["embeddings", "citext"])
def test_helpers_take_over_in_a_large_load(table, name, extension, ordinary, repeats):
    rng = random.Random(name)
    conn = table(name, extension)
    values = [ordinary(rng) for _ in range(10)] * repeats
    with settings(conn, {"pg_haul.threads": 2}):
        outcome = compare(conn, FORMATS["text"], as_text(values))
    assert outcome.report.deferred_values == CHECKED
    for report in (outcome.report, outcome.at_defaults.report):
        assert report.deferred_rows == 0
        assert report.deferred_values < len(values) / 10


def test_a_domain_over_an_extensions_type_keeps_its_constraint(table):
    conn = table("vector", "vector")
    conn.execute("""CREATE DOMAIN small AS vector(2) CHECK (vector_norm(VALUE) < 9);
                    ALTER TABLE t ALTER v TYPE small""")
    good = ["[1,2]"] * 20_000
    assert check_loads(conn, FORMATS["text"], [as_text(good), as_text([*good[:20], "[9,9]"]),
                                               as_text([*good, "[9,9]"])])[0] == 2


# ---- Look-alikes ----

LOOK_ALIKE = """
CREATE TYPE {name};
CREATE FUNCTION its_in(cstring) RETURNS {name} LANGUAGE internal STRICT AS '{like}in';
CREATE FUNCTION its_out({name}) RETURNS cstring LANGUAGE internal STRICT AS '{like}out';
CREATE FUNCTION its_recv(internal) RETURNS {name} LANGUAGE internal STRICT AS '{like}recv';
CREATE FUNCTION its_send({name}) RETURNS bytea LANGUAGE internal STRICT AS '{like}send';
CREATE TYPE {name} (INPUT = its_in, OUTPUT = its_out, RECEIVE = its_recv, SEND = its_send,
                    LIKE = {like});
"""


@pytest.fixture
def look_alike(server, database, installation):
    """look_alike(name, like, extension, version) makes a table t of a type that behaves as `like`.

    The extension is created under a name of its own and then renamed, so that its files do not hide
    those of the real one."""
    files = installation.sharedir / "extension"

    def create(name, like, extension, version):
        (files / "look_alike.control").write_text(f"default_version = '{name}.{like}'\n")
        (files / f"look_alike--{name}.{like}.sql").write_text(
            LOOK_ALIKE.format(name=name, like=like))
        connection.execute(f"CREATE EXTENSION look_alike; CREATE TABLE t (v {name})")
        connection.execute("UPDATE pg_extension SET extname = %s, extversion = %s "
                           "WHERE extname = 'look_alike'", (extension, version))
        return connection

    with server.connect(database) as connection:
        yield create
    for path in files.glob("look_alike*"):
        path.unlink()


def last_reasons(conn):
    return " ".join(step.reason or "" for step in last_steps(conn) if step.step == "convert")


@pytest.mark.parametrize("name, like, extension, version, value, reason", [
    ("vector", "text", "vector", "0.8.1", "[1.0,2]", "differed"),
    ("geometry", "text", "postgis", "3.6.3", ewkb(1, 4326, 1, 2), "differed"),
    ("citext", "text", "citext", "1.80", "a", "tested with"),
    ("citext", "text", "another", "1.6", "a", "tested with"),
    ("vector", "int4", "vector", "0.8.1", "1", "no converter"),
])
def test_a_look_alike_keeps_its_own_functions(look_alike, name, like, extension, version, value,
                                              reason):
    conn = look_alike(name, like, extension, version)
    assert check_both_ways(conn, [value] * 50) == (50, 100, 50)
    with settings(conn, FAST):
        copy_in(conn, FORMATS["text"], as_text([value] * 50))
        assert reason in last_reasons(conn)


def test_one_difference_among_the_first_values_is_enough(look_alike):
    conn = look_alike("citext", "bytea", "citext", "1.6")
    values = ["plain"] * (CHECKED - 1) + ["\\x41"] * 40
    assert check_loads(conn, FORMATS["text"], [as_text(values)]) == (0, len(values))
    assert "differed" in last_reasons(conn)
    with settings(conn, FAST):
        assert copy_out(conn, "COPY t TO STDOUT").endswith(b"\\\\x41\n")
    assert "differed" in last_reasons(conn)


def test_a_small_statement_does_not_try_the_converter(look_alike):
    conn = look_alike("citext", "text", "citext", "1.6")
    copy_in(conn, FORMATS["text"], as_text(["a few words"] * 50))
    assert last_copy(conn).deferred_values == 50
    assert check_loads(conn, FORMATS["text"], [as_text(["a"] * 50)]) == (0, CHECKED)


def test_the_command_does_not_convert_for_a_look_alike(look_alike, server, database):
    conn = look_alike("vector", "bytea", "vector", "0.8.1")
    conn.execute(f"ALTER DATABASE {database} SET pg_haul.allow = off")
    server.run("pg_haul", "load", "-t", "t", "--format", "text", "--no-header", "-",
               dbname=database, input="[1.0,2]\n" * 5)
    assert binary_values(conn) == [b"[1.0,2]"] * 5


@pytest.mark.parametrize("version", ["1.4", "1.5", "1.6", "1.7", "1.8"])
def test_each_version_of_citext_is_converted(server, database, version):
    with server.connect(database) as conn:
        if not conn.execute("""SELECT FROM pg_available_extension_versions
                               WHERE (name, version) = ('citext', %s)""", (version,)).rowcount:
            pytest.skip("this server lacks that version")
        conn.execute(f"CREATE EXTENSION citext VERSION '{version}'; CREATE TABLE t (v citext)")
        assert check_both_ways(conn, ["Aé "] * 20) == (CHECKED, 2 * CHECKED, CHECKED)
