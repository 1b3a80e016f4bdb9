"""Every converter gives the server's bytes, or lets the server give its own bytes or error."""

import random
import struct

import pytest

from value_checks import (FORMATS, as_binary, as_text, binary_values, check_both_ways, check_loads,
                          check_unloads)
from value_samples import SETUP, TYPES, mutated

EXTREMES = [struct.pack(">" + code, value) for code, bits, borders in (
    ("i", 32, (-2451545, 2145031949)),
    ("q", 64, (0, 86400 * 10 ** 6, -2451545 * 86400 * 10 ** 6, 9223371331200000000)))
    for value in (*(b + d for b in borders for d in (-1, 0, 1)), -2 ** (bits - 1),
                  2 ** (bits - 1) - 1)]


def create(conn, name):
    conn.execute(f"{SETUP}; CREATE UNLOGGED TABLE t (v {name}); SET TimeZone = 'Europe/Berlin'")


def among(rng, value, neighbours):
    """Some converters take four cells at once, so a value is tried in each place among others."""
    values = [rng.choice(neighbours)] * 4
    values[rng.randrange(4)] = value
    return values


@pytest.mark.seeds(1)
@pytest.mark.parametrize("name", TYPES)
def test_ordinary_values_are_never_handed_back(conn, name, seed):
    rng = random.Random(f"{name} {seed}")
    create(conn, name)
    values = [TYPES[name].ordinary(rng) for _ in range(100 if "{" in TYPES[name].alphabet else 600)]

    # Only the server can read a toasted value.
    conn.execute("ALTER TABLE t SET (toast_tuple_target = 8160)")
    values = [text for text in values if len(text) < 1500]

    alike = sorted(values, key=lambda text: (len(text) - text.find(".") if "." in text else 0,
                                             len(text) // 9))
    with_nulls = [None if rng.random() < 0.1 else value for value in values]
    assert check_both_ways(conn, alike + with_nulls) == (0, 0, 0)


@pytest.mark.seeds(1)
@pytest.mark.parametrize("name", TYPES)
def test_odd_and_broken_values_end_as_on_the_server(conn, name, seed):
    rng = random.Random(f"{name} {seed}")
    family = TYPES[name]
    create(conn, name)
    ordinary = [family.ordinary(rng) for _ in range(24)]
    short = sorted(ordinary, key=len)[:12]

    inputs = [among(rng, text, short) for text in ["", " ", *family.odd]]
    inputs += [among(rng, mutated(rng, text, family.alphabet), [text]) for text in ordinary]
    check_loads(conn, FORMATS["text"], [as_text(values) for values in inputs])
    check_unloads(conn)

    sent = [value for value in binary_values(conn) if value is not None]
    odd = [b"", *(value for value in EXTREMES if len(value) == len(sent[0]))]
    odd += [mutated(rng, rng.choice(sent), b"\0\1\2\3\x10\x27\x40\x7f\x80\xc0\xd0\xff")
            for _ in range(24)]
    check_loads(conn, FORMATS["binary"], [as_binary(among(rng, value, sent)) for value in odd])
    check_unloads(conn)


def test_other_bases_are_converted_where_the_server_knows_them(conn, major):
    create(conn, "int8")
    inputs = [as_text([text]) for text in ("0xFF", "-0o17", "0b1_01", "1_000_000")]
    failed, deferred = check_loads(conn, FORMATS["text"], inputs)
    assert (failed, deferred > 0) == ((0, False) if major >= 16 else (4, True))


@pytest.mark.parametrize("name", ["numeric", "numeric(6,2)"])
def test_binary_numerics_are_tidied_or_refused_as_by_the_server(conn, name):
    create(conn, name)
    values = [struct.pack(f">HhHH{len(groups)}H", len(groups), weight, sign, scale, *groups)
              for groups in ((), (0, 0), (0, 12, 0), (1, 2345, 6789), (9999, 9950), (10000,))
              for weight, scale in ((0, 0), (0, 3), (1, 8), (-1, 64), (-32768, 0), (32767, 0),
                                    (0, 0x4000))
              for sign in (0, 0x4000, 0x8000, 0xC000, 0xF000)]
    failed, _ = check_loads(conn, FORMATS["binary"], [as_binary([value]) for value in values])
    assert 0 < failed < len(values)
    check_unloads(conn)


def test_binary_ranges_are_tidied_or_refused_as_by_the_server(conn):
    create(conn, "int4range")
    values = [bytes([flags]) + b"".join(struct.pack(">ii", 4, bound) for bound in bounds)
              for flags in (*range(32), 0x22, 0xC6)
              for bounds in ((), (1,), (1, 1), (1, 2), (2, 1))]
    failed, _ = check_loads(conn, FORMATS["binary"], [as_binary([value]) for value in values])
    assert 0 < failed < len(values)
    check_unloads(conn)


def test_binary_arrays_keep_their_bounds_and_are_checked(conn):
    create(conn, "int4[]")
    values = [struct.pack(">7i", dimensions, flags, oid, count, bound, 4, 7)
              for dimensions, flags, oid in ((1, 0, 23), (1, 1, 23), (1, 2, 23), (1, 0, 20),
                                             (0, 0, 23), (2, 0, 23))
              for count in (-1, 0, 1, 2) for bound in (1, -5, 2 ** 31 - 2, 2 ** 31 - 1)]
    values.append(struct.pack(">5i", 1, 0, 23, 0, 9))
    values += [struct.pack(">11i", 2, 0, 23, *first, *second, 4, 7, 4, 8)
               for first in ((1, 1), (2, 0), (0, 1), (65536, 1), (-1, 1))
               for second in ((1, 1), (2, -3), (2, 2 ** 31 - 2), (65536, 1), (-2, 1))]
    values += [struct.pack(f">{5 + 2 * count}i", count, 0, 23, *[1, 1] * count, 4, 7)
               for count in (6, 7)]
    failed, _ = check_loads(conn, FORMATS["binary"], [as_binary([value]) for value in values])
    assert 0 < failed < len(values)
    check_unloads(conn)


@pytest.mark.parametrize("name, value", [
    ("jsonb", "jsonb_build_object('n', n, 'list', ARRAY[n, n]) || '{\"z\": 1}'"),
    ("int4[]", "(ARRAY[1, NULL, 3])[1:1]"),
    ("int4[]", "array_remove(ARRAY[1, NULL], NULL) || (ARRAY[NULL, 2])[2:2]"),
    ("numeric[]", "ARRAY[n, n]"),
])
def test_values_that_sql_made_are_printed(conn, name, value):
    create(conn, name)
    conn.execute("CREATE TABLE source AS SELECT 1.5 AS n")
    conn.execute(f"INSERT INTO t SELECT {value} FROM source")
    assert check_unloads(conn) == 0


@pytest.mark.parametrize("name, values", [
    ("interval day to hour", ["1 day 02:03:04", "1 year"]),
    ("macaddr8", ["08:00:2b:01:02:03:04:05"]),
    ("textrange", ["[a,b)"]),
    ("backwards", ["[2,1]", "[1,1]"]),
    ("int2vector", ["1 2"]),
    ("box[]", ["{(1,1),(0,0);(2,2),(1,1)}"]),
    ("codes[]", ['{"{a}"}']),
])
def test_lookalike_types_go_to_the_server(conn, name, values):
    conn.execute("""
        CREATE TYPE textrange AS RANGE (SUBTYPE = text);
        CREATE FUNCTION reversed(a int, b int) RETURNS int IMMUTABLE RETURN btint4cmp(b, a);
        CREATE OPERATOR CLASS reversed FOR TYPE int USING btree AS FUNCTION 1 reversed(int, int);
        CREATE TYPE backwards AS RANGE (SUBTYPE = int, SUBTYPE_OPCLASS = reversed)""")
    create(conn, name)
    assert check_both_ways(conn, values)[0] == len(values)


@pytest.mark.parametrize("name, good, bad", [
    ("positive", "1", "0"), ("positive[]", "{1}", "{1,0}"), ("positive[]", "{1}", "{NULL}")])
def test_constraints_of_domains_hold(conn, name, good, bad):
    conn.execute("CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0)")
    create(conn, name)
    assert check_loads(conn, FORMATS["text"], [as_text([good]), as_text([bad])])[0] == 1
