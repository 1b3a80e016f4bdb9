"""Files of pyarrow's and DuckDB's load with the right values, and both read what is written."""

from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

import pytest

from format_samples import load, refusal
from harness import copy_in, copy_out

ID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
WRITE = """
    table = pa.table({name: eval(array) for name, array in arrays.items()})
    if kind == "parquet":
        pq.write_table(table, path, **options)
    else:
        with (pa.ipc.new_stream if kind == "stream" else pa.ipc.new_file)(path, table.schema) as w:
            w.write_table(table)
"""

# Arrow's type, three values for it, the column's type, and the SQL literals that they must equal.
CASES = [
    ("pa.bool_()", "True, False, True", "bool", ["t", "f", "t"]),
    ("pa.int8()", "-128, 127, 0", "int2", [-128, 127, 0]),
    ("pa.int16()", "-2**15, 2**15 - 1, 0", "float4", [-2**15, 2**15 - 1, 0]),
    ("pa.int32()", "-2**31, 2**31 - 1, 0", "int8", [-2**31, 2**31 - 1, 0]),
    ("pa.int64()", "-2**63, 2**63 - 1, 0", "int8", [-2**63, 2**63 - 1, 0]),
    ("pa.int64()", "-2**63, 2**63 - 1, 0", "numeric", [-2**63, 2**63 - 1, 0]),
    ("pa.int64()", "-2**15, 2**15 - 1, 0", "int2", [-2**15, 2**15 - 1, 0]),
    ("pa.int64()", "-2**63, 10**18, 0", "text", [-2**63, 10**18, 0]),
    ("pa.uint8()", "255, 128, 0", "int2", [255, 128, 0]),
    ("pa.uint16()", "65535, 1, 0", "int4", [65535, 1, 0]),
    ("pa.uint32()", "2**32 - 1, 1, 0", "int8", [2**32 - 1, 1, 0]),
    ("pa.uint32()", "2**32 - 1, 1, 0", "oid", [2**32 - 1, 1, 0]),
    ("pa.uint64()", "2**64 - 1, 10**4, 0", "numeric(20,0)", [2**64 - 1, 10**4, 0]),
    ("pa.float16()", "65504.0, -2.0**-24, float('inf')", "float4", [65504, -2.0**-24, "inf"]),
    ("pa.float32()", "1.1, -0.0, float('nan')", "float4", [1.1, "-0", "nan"]),
    ("pa.float32()", "1.1, 2.0**-149, -2.5", "float8", [1.100000023841858, 2.0**-149, -2.5]),
    ("pa.float64()", "5e-324, 1.7976931348623157e308, float('-inf')", "float8",
     [5e-324, 1.7976931348623157e308, "-inf"]),
    ("pa.float64()", "0.1, -1e12, 0.0", "numeric(15,2)", [0.1, -10**12, 0]),
    ("pa.float64()", "3.0, -2.0**63, 0.0", "int8", [3, -2**63, 0]),
    ("pa.decimal32(9, 9)", "Decimal('-.999999999'), Decimal('1e-9'), 0", "numeric",
     ["-.999999999", "1e-9", "0.000000000"]),
    ("pa.decimal64(18, 3)", "Decimal('1.200'), Decimal('-0.010'), 0", "numeric(9,2)",
     [1.2, -0.01, 0]),
    ("pa.decimal128(38, 0)", "10**38 - 1, 1 - 10**38, 0", "numeric", [10**38 - 1, 1 - 10**38, 0]),
    ("pa.decimal128(30, 5)", "2**63 - 1, -2**63, 0", "int8", [2**63 - 1, -2**63, 0]),
    ("pa.decimal256(76, 37)", "Decimal('-' + '9' * 39 + '.' + '9' * 37), Decimal('1e-37'), 0",
     "numeric(76,37)", ["-" + "9" * 39 + "." + "9" * 37, "1e-37", 0]),
    ("pa.string()", "'', 'é😀', 'x' * 9000", "text", ["", "é😀", "x" * 9000]),
    ("pa.large_string()", "'1 day', '2:00', '0'", "interval", ["1 day", "2:00", "0"]),
    ("pa.string_view()", "'twelve bytes', 'thirteen byte', ''", "char(13)",
     ["twelve bytes", "thirteen byte", ""]),
    ("pa.json_()", "'null', '[1]', '\"a\"'", "jsonb", ["null", "[1]", '"a"']),
    ("pa.binary()", "b'', b'\\0\\xff', b'a'", "bytea", ["", "\\x00ff", "a"]),
    ("pa.string()", r"'\\x41', 'a', ''", "bytea", ["\\x41", "a", ""]),
    ("pa.binary(2)", "b'ab', b'\\0\\0', b'cd'", "bytea", ["ab", "\\x0000", "cd"]),
    ("pa.dictionary(pa.int8(), pa.string())", "'a', 'b', 'a'", "varchar(1)", ["a", "b", "a"]),
    ("pa.uuid()", f"UUID('{ID}').bytes, bytes(16), b'\\xff' * 16", "uuid",
     [ID, "0" * 32, "f" * 32]),
    ("pa.date32()", "-2440588, 2145042905, 2**31 - 1", "date",
     ["4714-11-24 BC", "5874897-12-31", "infinity"]),
    ("pa.date64()", "-86400000, 0, 86400000", "timestamp", ["1969-12-31", "epoch", "1970-01-02"]),
    ("pa.time32('s')", "0, 86399, 1", "time", ["0:00", "23:59:59", "0:00:01"]),
    ("pa.time32('ms')", "0, 86399999, 1", "time", ["0:00", "23:59:59.999", "0:00:00.001"]),
    ("pa.time64('ns')", "999, 86399999999999, 1000", "time",
     ["0:00", "23:59:59.999999", "0:00:00.000001"]),
    ("pa.timestamp('s')", "-210866803200, 9224318015999, 0", "timestamp",
     ["4714-11-24 BC", "294276-12-31 23:59:59", "epoch"]),
    ("pa.timestamp('ms', 'Asia/Tokyo')", "-1, 1, 0", "timestamptz",
     ["1969-12-31 23:59:59.999Z", "1970-01-01 0:00:00.001Z", "epoch"]),
    ("pa.timestamp('us')", "2**63 - 1, 1 - 2**63, 1", "timestamptz",
     ["infinity", "-infinity", "1970-01-01 0:00:00.000001Z"]),
    ("pa.timestamp('ns', 'UTC')", "-1, 1999, 2**63 - 1", "timestamp",
     ["1969-12-31 23:59:59.999999", "1970-01-01 0:00:00.000001", "2262-04-11 23:47:16.854775"]),
    ("pa.duration('ms')", "-1, 86400000, 0", "interval", ["-0.001 s", "24:00", "0"]),
    ("pa.null()", "None, None, None", "int4", [None] * 3),
    ("pa.list_(pa.int32())", "[], [1, None], [2**31 - 1]", "int8[]",
     ["{}", "{1,NULL}", "{2147483647}"]),
    ("pa.large_list(pa.string())", "['NULL', None, '\"\\\\,'], [''], []", "text[]",
     ['{"NULL",NULL,"\\"\\\\,"}', '{""}', "{}"]),
    ("pa.list_(pa.list_(pa.float32(), 2))", "[[1, 2], [3, None]], [], [[.5, 0]]", "float4[]",
     ["{{1,2},{3,NULL}}", "{}", "{{.5,0}}"]),
    ("pa.list_(pa.list_(pa.string()))", "[['a'], ['b']], [[]], [['c', None]]", "text[]",
     ["{{a},{b}}", "{}", "{{c,NULL}}"]),
    ("pa.list_(pa.date32())", "[0, 2**31 - 1, 1 - 2**31], [], [None]", "date[]",
     ["{epoch,infinity,-infinity}", "{}", "{NULL}"]),
    ("pa.list_(pa.list_(pa.int8()))", "[[1], None, [2, 3]], [], [[]]", "jsonb",
     ["[[1],null,[2,3]]", "[]", "[[]]"]),
    ("pa.list_(pa.struct([('a', pa.bool_())]))", "[{'a': True}, None], [], [{}]", "jsonb[]",
     ['{"{\\"a\\":true}",NULL}', "{}", '{"{\\"a\\":null}"}']),
    ("pa.map_(pa.int16(), pa.float64())", "[(1, 0.1), (2, float('nan'))], [], [(3, None)]",
     "jsonb", ['{"1":0.1,"2":"NaN"}', "{}", '{"3":null}']),
    ("pa.struct([('s\"', pa.string()), ('b', pa.binary()), ('n', pa.decimal128(30, 4)),"
     " ('d', pa.date32()), ('t', pa.time64('us')), ('z', pa.timestamp('ns', 'UTC'))])",
     "('\\n\\\\', b'\\1', Decimal('-0.05'), 11016, 1, -1), (None,) * 6,"
     " ('', b'', 7, -719163, 0, 0)",
     "jsonb",
     ['{"s\\"":"\\n\\\\","b":"\\\\x01","n":-0.0500,"d":"2000-02-29","t":"00:00:00.000001",'
      '"z":"1969-12-31T23:59:59.999999999+00:00"}',
      '{"s\\"":null,"b":null,"n":null,"d":null,"t":null,"z":null}',
      '{"s\\"":"","b":"\\\\x","n":7.0000,"d":"0001-12-31 BC","t":"00:00:00",'
      '"z":"1970-01-01T00:00:00+00:00"}']),
]
IPC_CASES = [
    ("pa.month_day_nano_interval()", "(1, -2, 3999), (0, 0, 0), (0, 0, -1)", "interval",
     ["1 mon -2 days 3 us", "0", "-1 us"]),
    ("pa.decimal128(3, -5)", "Decimal('999e5'), Decimal('-1e5'), Decimal('0e5')", "numeric",
     [99900000, -100000, 0]),
]


def write(peer, path, arrays, kind="parquet", **options):
    peer(WRITE, arrays=arrays, path=str(path), kind=kind, options=options)
    return f"COPY t FROM '{path}' (FORMAT {'parquet' if kind == 'parquet' else 'arrow'})"


def columns_as_text(conn, table, count):
    names = ", ".join(f"c{i}::text" for i in range(count))
    return list(zip(*conn.execute(f"SELECT {names} FROM {table}").fetchall()))


def check_load(conn, statement, columns):
    """`columns` has a type and the expected literals for each of c0, c1 and so on."""
    definition = ", ".join(f"c{i} {column[0]}" for i, column in enumerate(columns))
    conn.execute(f"""SET TimeZone = 'America/Lima'; CREATE TABLE t ({definition});
                     CREATE TABLE expected (LIKE t)""")
    for row in zip(*(column[1] for column in columns)):
        conn.execute(f"INSERT INTO expected VALUES ({', '.join(['%s'] * len(row))})",
                     [None if value is None else str(value) for value in row])
    load(conn, statement)
    assert columns_as_text(conn, "t", len(columns)) == \
        columns_as_text(conn, "expected", len(columns))


@pytest.fixture
def skipping(major):
    """Turns a COPY into one with ON_ERROR ignore."""
    if major < 17:
        pytest.skip("ON_ERROR came with PostgreSQL 17")
    return lambda statement: statement[:-1] + ", ON_ERROR ignore, LOG_VERBOSITY verbose)"


@pytest.mark.parametrize("kind, skips", [("parquet", False), ("file", False), ("stream", False),
                                         ("stream", True)])
def test_pyarrows_files_load(conn, peer, folder, request, kind, skips):
    cases = CASES + IPC_CASES * (kind != "parquet")
    arrays = {f"c{i}": f"pa.array([None, {case[1]}], {case[0]})" for i, case in enumerate(cases)}
    statement = write(peer, folder / "f", arrays, kind)
    if skips:
        statement = request.getfixturevalue("skipping")(statement)
        conn.execute("SET DateStyle = 'ISO, DMY'; SET IntervalStyle = sql_standard")
    check_load(conn, statement, [(case[2], [None, *case[3]]) for case in cases])


def test_int96_loads_in_any_year_and_rounds_down(conn, peer, folder):
    arrays = {"c0": "pa.array([datetime.min, datetime.max, None], pa.timestamp('us'))",
              "c1": "pa.array([-1, 1999, None], pa.timestamp('ns'))"}
    statement = write(peer, folder / "f", arrays, use_deprecated_int96_timestamps=True)
    check_load(conn, statement, [
        ("timestamptz", ["0001-01-01Z", "9999-12-31 23:59:59.999999Z", None]),
        ("timestamp", ["1969-12-31 23:59:59.999999", "1970-01-01 0:00:00.000001", None])])


def test_decimals_of_every_scale_load_and_are_written(conn, peer, folder):
    digits = "1234567890" * 7 + "987654"
    bounds = [(precision, scale) for precision in (9, 18, 38, 76) for scale in range(precision + 1)]
    values = [[f"-{digits[:p]}e-{s}", f"1e-{s}", f"1e{p - s - 1}", "0"] for p, s in bounds]
    arrays = {f"c{i}": f"pa.array(map(Decimal, {values[i]}), "
                       f"pa.decimal{256 if p > 38 else 128}{p, s})"
              for i, (p, s) in enumerate(bounds)}
    check_load(conn, write(peer, folder / "f", arrays),
               [(f"numeric{pair}", column) for pair, column in zip(bounds, values)])
    conn.execute(f"COPY t TO '{folder}/out' (FORMAT parquet)")
    assert peer("result = pq.read_table(a).equals(pq.read_table(b))",
                a=str(folder / "f"), b=str(folder / "out"))


DUCKDB_CASES = [
    ("BOOLEAN", "bool", ["true", "false"]),
    ("TINYINT", "int2", [-128, 127]),
    ("BIGINT", "int8", [-2**63, 2**63 - 1]),
    ("UINTEGER", "int8", [0, 2**32 - 1]),
    ("UBIGINT", "numeric", [0, 2**64 - 1]),
    ("FLOAT", "float4", ["nan", "3.4028235e38"]),
    ("DOUBLE", "float8", ["-inf", "5e-324"]),
    ("DECIMAL(4,1)", "numeric(4,1)", ["-999.9", "0.1"]),
    ("DECIMAL(18,6)", "numeric(18,6)", ["-999999999999.999999", "0"]),
    ("DECIMAL(38,10)", "numeric(38,10)", ["9" * 28 + "." + "9" * 10, "-0.0000000001"]),
    ("VARCHAR", "text", ["", "é😀"]),
    ("ENUM('a', 'b')", "text", ["b", "a"]),
    ("BLOB", "bytea", ["", "abc"]),
    ("UUID", "uuid", [ID, "ffffffff-ffff-ffff-ffff-ffffffffffff"]),
    ("JSON", "jsonb", ['{"a": [1]}', "null"]),
    ("DATE", "date", ["infinity", "0001-01-01"]),
    ("TIME", "time", ["00:00:00", "23:59:59.999999"]),
    ("TIMESTAMP", "timestamp", ["-infinity", "294247-01-10 04:00:54.775806"]),
    ("TIMESTAMP_S", "timestamp", ["1969-12-31 23:59:59", "9999-12-31"]),
    ("TIMESTAMP_MS", "timestamp", ["1969-12-31 23:59:59.999", "infinity"]),
    ("TIMESTAMP_NS", "timestamp", ["1700-01-01", "2262-01-01 00:00:00.000001"]),
    ("TIMESTAMPTZ", "timestamptz", ["2024-01-01 00:00:00+05", "infinity"]),
    ("INTERVAL", "interval", ["14 months 3 days 04:05:06.007", "0 days"]),
    ("STRUCT(a INT, b VARCHAR[])", "jsonb", ['{"a": 1, "b": ["x"]}', '{"a": null, "b": []}']),
    ("MAP(VARCHAR, INT)", "jsonb", ['{"k": 1}', "{}"]),
]


def test_duckdbs_files_load(conn, peer, folder):
    def row(index):
        return ", ".join(
            f"'{values[index]}'{'::JSON' * (sql == 'jsonb')}::{duck} AS c{i}"
            for i, (duck, sql, values) in enumerate(DUCKDB_CASES))

    last = f"c{len(DUCKDB_CASES)}"
    peer("duck.execute(sql)", sql=f"""
        COPY (SELECT {row(0)}, [[1, NULL], [3, 4]] AS {last} UNION ALL SELECT {row(1)}, []
              UNION ALL SELECT {', '.join(['NULL'] * (len(DUCKDB_CASES) + 1))})
        TO '{folder}/f' (FORMAT parquet)""")
    check_load(conn, f"COPY t FROM '{folder}/f' (FORMAT parquet)",
               [(sql, [*values, None]) for _, sql, values in DUCKDB_CASES]
               + [("int[]", ["{{1,NULL},{3,4}}", "{}", None])])


WRITTEN = [
    ("true", "bool", True),
    ("(-32768)::int2", "int16", -32768),
    ("2147483647", "int32", 2**31 - 1),
    ("9223372036854775807", "int64", 2**63 - 1),
    ("1.5::float4", "float", 1.5),
    ("'5e-324'::float8", "double", 5e-324),
    ("(-1.05)::numeric(15,2)", "decimal128(15, 2)", Decimal("-1.05")),
    ("1200::numeric(2,-2)", "decimal128(4, 0)", Decimal(1200)),
    ("1.50", "string", "1.50"),
    ("'é'::char(2)", "string", "é "),
    ("'\\x00ff'::bytea", "binary", b"\0\xff"),
    (f"'{ID}'::uuid", "extension<arrow.uuid>", UUID(ID)),
    ("'{\"a\":1}'::jsonb", "extension<arrow.json>", '{"a": 1}'),
    ("'0001-01-01'::date", "date32[day]", date.min),
    ("'23:59:59.999999'::time", "time64[us]", time.max),
    ("'9999-12-31 23:59:59.999999'::timestamp", "timestamp[us]", datetime.max),
    ("'1 day'::interval", "string", "1 day"),
    ("'{1,NULL}'::int[]", "list<item: int32>", [1, None]),
    ("ARRAY['NULL', NULL, '\"\\', '']", "list<item: string>", ["NULL", None, '"\\', ""]),
    ("'1970-01-01 05:00+05'::timestamptz", "timestamp[us, tz=UTC]",
     datetime(1970, 1, 1, tzinfo=timezone.utc)),
]


@pytest.mark.parametrize("options, reader", [
    ("parquet", "pq.read_table(path)"),
    ("arrow", "pa.ipc.open_file(path).read_all()"),
    ("arrow, LAYOUT stream", "pa.ipc.open_stream(path).read_all()"),
])
def test_pyarrow_and_duckdb_read_what_is_written(conn, peer, folder, options, reader):
    columns = ", ".join(f"{case[0]} AS c{i}" for i, case in enumerate(WRITTEN))
    conn.execute(f"""CREATE TABLE t AS SELECT {columns}; INSERT INTO t DEFAULT VALUES;
                     COPY t TO '{folder}/f' (FORMAT {options})""")
    types, rows, ducks = peer(f"""
        table = {reader}
        table.validate(full=True)
        source = {"duck.read_parquet(path)" if options == "parquet" else "duck.from_arrow(table)"}
        result = ([str(field.type).replace("element", "item") for field in table.schema],
                  [tuple(row.values()) for row in table.to_pylist()],
                  source.project("* EXCLUDE (c{len(WRITTEN) - 1}), epoch_us(c{len(WRITTEN) - 1})")
                  .fetchall())
        """, path=str(folder / "f"))
    values, nulls = tuple(case[2] for case in WRITTEN), (None,) * len(WRITTEN)
    assert types == [case[1] for case in WRITTEN]
    assert rows == [values, nulls]
    assert ducks == [(*values[:-1], 0), nulls]


def test_duckdb_reads_infinities_as_infinities(conn, peer, folder):
    conn.execute(f"""COPY (SELECT i::date AS d, i::timestamp AS t
                           FROM unnest('{{infinity,-infinity}}'::text[]) AS i)
                     TO '{folder}/f' (FORMAT parquet)""")
    assert peer("result = duck.read_parquet(path).project('d::text, t::text').fetchall()",
                path=str(folder / "f")) == [("infinity",) * 2, ("-infinity",) * 2]


def test_a_value_without_an_arrow_form_is_an_error(conn, arrow_helper):
    for value, words in [("'294276-01-01'::timestamp", "a timestamp after"),
                         ("'24:00'::time", "24:00:00"), ("'NaN'::numeric(5,1)", "NaN"),
                         ("'{{1}}'::int[]", "several dimensions"),
                         ("'[0:0]={a}'::text[]", "lower bound")]:
        error = refusal(copy_out, conn, f"COPY (SELECT {value} AS v) TO STDOUT (FORMAT parquet)")
        assert error.message_primary.startswith('cannot write column "v": ')
        assert words in error.message_primary


MISFITS = [
    ("pa.int32()", "0", "32768", "smallint", "is out of range"),
    ("pa.uint64()", "0", "2**63", "bigint", "is out of range"),
    ("pa.int64()", "0", "2**53 + 1", "double precision", "has too many digits"),
    ("pa.float64()", "0", "0.1", "real", "has too many digits"),
    ("pa.float64()", "0", "0.5", "integer", "has too many digits"),
    ("pa.float64()", "0", "float('nan')", "integer", "is out of range"),
    ("pa.float64()", "0", "1e-5", "numeric(9,4)", "has too many digits"),
    ("pa.decimal128(9, 3)", "0", "Decimal('1.234')", "numeric(9,2)", "has too many digits"),
    ("pa.decimal128(38, 0)", "0", "2**63", "bigint", "is out of range"),
    ("pa.date32()", "0", "-2**31", "date", "is out of range"),
    ("pa.timestamp('ms')", "0", "2**62", "timestamp", "is out of range"),
    ("pa.duration('s')", "0", "2**62", "interval", "is out of range"),
    ("pa.list_(pa.int64())", "[]", "[1, 2**31]", "integer[]", "is out of range"),
    ("pa.list_(pa.list_(pa.int8()))", "[]", "[[1], [2, 3]]", "integer[]", "is too ragged"),
]


def test_a_value_that_does_not_fit_is_named_by_column_and_row(conn, peer, folder):
    write(peer, folder / "f", {f"c{i}": f"pa.array([{good}] * 4999 + [{bad}, {bad}], {arrow})"
                               for i, (arrow, good, bad, *_) in enumerate(MISFITS)})
    for i, (*_, sql, problem) in enumerate(MISFITS):
        conn.execute(f"CREATE TABLE t{i} (c{i} {sql})")
        error = refusal(copy_in, conn, f"COPY t{i} FROM '{folder}/f' (FORMAT parquet)")
        assert error.message_primary.startswith(
            f'the value in column "c{i}", row 5000, {problem} for type {sql.split("(")[0]}')
        assert conn.execute(f"TABLE t{i}").fetchall() == []


def test_on_error_skips_the_rows_that_do_not_fit(conn, peer, folder, skipping):
    cases = [case[:4] for case in MISFITS] + [
        ("pa.int32()", "0", "1000", "numeric(3)"), ("pa.int32()", "0", "1", "zero"),
        ("pa.list_(pa.int32())", "[0]", "[1]", "zero[]"), ("pa.string()", "'a'", "'ab'", "char"),
        ("pa.list_(pa.list_(pa.string()))", "[]", "[['a'], []]", "text[]"),
        ("pa.time32('s')", "0", "86401", "time")]
    statement = write(peer, folder / "f", {
        f"c{i}": f"pa.array([{bad} if row == {i} else {good} for row in range(99)], {arrow})"
        for i, (arrow, good, bad, _) in enumerate(cases)} | {"id": "range(99)"})
    columns = ", ".join(f"c{i} {case[3]}" for i, case in enumerate(cases))
    conn.execute(f"CREATE DOMAIN zero AS int CHECK (VALUE = 0); CREATE TABLE t (id int, {columns})")
    notices = []
    conn.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    load(conn, skipping(statement))
    assert [row[0] for row in conn.execute("TABLE t")] == list(range(len(cases), 99))
    assert [notice.split(" at ")[1] for notice in notices[:-1]] == [
        f'line {i + 1} for column "c{i}"' for i in range(len(cases))]


def test_what_the_type_itself_refuses_is_named_too(conn, peer, folder):
    write(peer, folder / "f", {"n": "[1, 1000]", "v": "['a', 'long']", "b": "[b'a', b'\\xff']",
                               "z": "['a', 'a\\0']", "d": "[date.min] * 2"})
    for column, sqlstate in [("n numeric(3)", "22003"), ("v varchar(2)", "22001"),
                             ("b text", "22021"), ("z text", "22021")]:
        conn.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({column})")
        error = refusal(copy_in, conn, f"COPY t FROM '{folder}/f' (FORMAT parquet)")
        assert error.sqlstate == sqlstate
        assert error.context.startswith(f"COPY t, line 2, column {column[0]}")
    conn.execute("CREATE TABLE u (d int)")
    error = refusal(copy_in, conn, f"COPY u FROM '{folder}/f' (FORMAT parquet)")
    assert error.message_primary == 'cannot load date into column "d" of type integer'


@pytest.mark.parametrize("kind", ["parquet", "stream"])
def test_columns_match_by_name(conn, peer, folder, kind):
    statement = write(peer, folder / "f", {
        "skipped": "[{'x': [1], 'y': 2}]", "A": "[1]", "a": "[2]", "VendorID": "[3]",
        "é" * 40: "[4]"}, kind)
    conn.execute(f'CREATE TABLE t (vendorid int, absent int DEFAULT 9, a int, "{"é" * 31}" int)')
    load(conn, statement)
    assert conn.execute("TABLE t").fetchall() == [(3, 9, 2, 4)]
    error = refusal(copy_in, conn, statement.replace("COPY t", "COPY t (absent)"))
    assert error.message_primary == "no column of the input is a column of this COPY"


def test_large_and_sliced_batches_keep_their_rows(conn, peer, folder):
    rows = "range(70001)"
    statement = write(peer, folder / "f", {
        "i": rows, "b": f"[None if i % 5 == 0 else i % 3 == 0 for i in {rows}]",
        "t": f"pa.array(['x' * (20_000_000 * (i == 9) + i % 4) for i in {rows}])"
             ".dictionary_encode()",
        "l": f"[None if i % 7 == 0 else [i, None][:i % 3] for i in {rows}]"}, "file")
    conn.execute("CREATE TABLE t (i int, b bool, t text, l int[])")
    assert load(conn, statement) == 70001
    assert conn.execute("""
        SELECT count(DISTINCT i) FROM t WHERE (b, length(t), l) IS NOT DISTINCT FROM
            (CASE WHEN i % 5 > 0 THEN i % 3 = 0 END, 20000000 * (i = 9)::int + i % 4,
             CASE WHEN i % 7 > 0 THEN (ARRAY[i, NULL])[:i % 3] END)""").fetchone() == (70001,)


def test_codec_and_row_group_size_are_obeyed(conn, peer, folder):
    copy = f"COPY (SELECT 1 AS a FROM generate_series(1, 7000)) TO '{folder}/f' "
    for codec in ("snappy", "none", "gzip", "zstd", "lz4", "brotli"):
        conn.execute(f"{copy} (FORMAT parquet, CODEC '{codec}', ROW_GROUP_SIZE 3000)")
        groups = peer("""result = duck.execute('''SELECT row_group_num_rows, compression
                         FROM parquet_metadata(?)''', [path]).fetchall()""", path=str(folder / "f"))
        name = {"none": "UNCOMPRESSED", "lz4": "LZ4_RAW"}.get(codec, codec.upper())
        assert groups == [(3000, name), (3000, name), (1000, name)]
    for codec in ("none", "zstd", "lz4"):
        conn.execute(f"{copy} (FORMAT arrow, CODEC '{codec}', ROW_GROUP_SIZE 3001)")
        assert peer("result = [len(b) for b in pa.ipc.open_file(path).read_all().to_batches()]",
                    path=str(folder / "f")) == [3001, 3001, 998]
        assert ((folder / "f").stat().st_size < 7000) == (codec != "none")
    for options in ("arrow, CODEC snappy", "arrow, LAYOUT x", "parquet, ROW_GROUP_SIZE 0",
                    "parquet, ROW_GROUP_SIZE '1 MB'", "parquet, CODEC *"):
        assert refusal(conn.execute, f"{copy} (FORMAT {options})").sqlstate == "22023"
    error = refusal(conn.execute, f"{copy} (FORMAT arrow, CODEC rar)")
    assert error.message_primary == 'option "codec" must be one of: none, zstd, lz4'
