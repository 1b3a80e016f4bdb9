"""Spellings of values for each type: ordinary ones, which must not be handed to the server, and
odd ones, valid or not. What a spelling means is always asked of the server."""

import ipaddress
import json
import struct
import uuid
from collections import namedtuple
from decimal import Decimal

# `ordinary` takes a random generator; `odd` is a list; `alphabet` is what mutations insert.
Family = namedtuple("Family", "ordinary odd alphabet")

LABELS = ["sad", "ok", "happy", "", "NULL", "très bien", "a,b", "x" * 63, "x" * 62 + "y",
          *(f"label number {i}" for i in range(40))]
SETUP = f"""
CREATE TYPE mood AS ENUM ({", ".join(f"'{label}'" for label in LABELS)});
CREATE DOMAIN price AS numeric(15,2);
CREATE DOMAIN dear AS price;
CREATE DOMAIN code AS char(25);
CREATE DOMAIN codes AS char(25)[];
CREATE DOMAIN feeling AS mood;
CREATE TYPE floatrange AS RANGE (SUBTYPE = float4);
CREATE TYPE timerange AS RANGE (SUBTYPE = time);
CREATE TYPE smallrange AS RANGE (SUBTYPE = int2);
"""


def digits(rng, most, least=1):
    return "".join(rng.choices(rng.choice(["0123456789", "0123456789", "0009", "9"]),
                               k=rng.randint(least, most)))


def sign(rng):
    return rng.choice(["", "", "-"])


def integers(bits):
    limit = 2 ** (bits - 1)
    borders = [str(s * (n + d)) for n in (limit, 2 ** 32, 2 ** 64, 10 ** 8, 10 ** 16, 10 ** 19)
               for d in (-1, 0, 1) for s in (1, -1)]
    bases = [s + spell(limit + d) for spell in (hex, oct, bin) for d in (-1, 0, 1)
             for s in ("", "-")]

    def ordinary(rng):
        top = rng.choice([10, 1000, 10 ** 7, 2 ** rng.randrange(bits)])
        return str(rng.randrange(-min(top, limit), min(top, limit)))

    return Family(ordinary, [
        *borders, *bases, "-", "+", "-0", "+7", " 7 ", "\t7", "007", "0" * 30 + "1", "--1", "1-",
        "1.0", "1e3", "1_000", "_1", "1_", "1__0", "0x", "0x_", "0x_1F", "0X1f", "0x1_", "0o17",
        "0o8", "0b101", "0b2", "0_1", "-0x1", "0x-1", "- 1", "１"], "0189-+ _xob/:")


def small_integer(rng):
    return str(rng.randint(-3, 3) * rng.choice([1, 1, 1000]))


def floats(bits):
    most = 17 if bits == 64 else 9

    def ordinary(rng):
        value = rng.uniform(-1, 1) * 10 ** rng.choice([0, 2, rng.randint(-6, 17),
                                                       rng.randint(-30, 30)])
        return rng.choice([repr(value), f"{value:.{rng.randint(1, most)}g}",
                           f"{value:.{rng.randint(0, 22)}f}", repr(2.0 ** rng.randint(-20, 55)),
                           rng.choice(["0", "-0", "NaN", "Infinity", "-Infinity"])])

    return Family(ordinary, [
        "nan", "-nan", "NAN", "nan(1)", "inf", "+inf", "-inf", "infinit", "+1.5", "+-1", "-", ".",
        "-.", ".5", "5.", " 1.5 ", "1e", "1e+", "0x1p3", "1_0", "1e400", "1e-400", "0e999", "1e39",
        "1e-46", "1e-45", "4.9e-324", "2.4703282292062327e-324", "2.4703282292062328e-324",
        "1.7976931348623157e308", "1.7976931348623159e308", "3.4028235e38", "3.4028236e38",
        "7.038531e-26", "1.00000005960464477539", "16777217", "16777217.00000000001", "0.0001",
        "0.00009999999999999999", "999999.94", "999999999999999.9", "1e15", "1e23", "5e22",
        "9007199254740993", "0." + "0" * 18 + "1", "9." + "9" * 18, "1." + "9" * 19,
        "0." + "0" * 400 + "1"], "0159.-+eE ")


def numerics(whole, places):
    def ordinary(rng):
        before = digits(rng, rng.choice([min(whole, 5), whole])) if whole > 0 else "0"
        after = rng.choice([digits(rng, places, places), digits(rng, places, 0)])
        return sign(rng) + before + ("." + after if after else "")

    return Family(ordinary, [
        "7000000000.000003", "0", "-0", "-0.00", "0.000", "-", ".", "-.", ".5", "-.5", "5.", "+5",
        " 5 ", "NaN", "nan", "-NaN", "Infinity", "-Infinity", "inf", "1e3", "1E-3", "1e+0", "1e",
        "1e 3", "1.5e1", "12345e-9", "0e5", "0e-5", "1e255", "1e256", "1e-63", "1e-64", "1e-257",
        "1e999", "1e-999", "1e1001", "1e131071", "1e131072", "1e-16384", "1_000", "0x1F", "1.2.3",
        "0.005", "-0.004", "0.00005", "0.5", "49", "50", "499", "500", "5000", "9999.9999",
        *("9" * n + "." + "9" * m for n in (0, 1, 4, 8, 9, whole, whole + 1)
          for m in (places, places + 1)),
        "9" * 1010, "9" * 1030, "0." + "0" * 1000 + "1"], "0459.-+e ")


def day(rng):
    year = rng.choice([rng.randint(1970, 2040), rng.randint(2, 9998), rng.randint(1880, 2520)])
    month = rng.randint(1, 12)
    last = [31, 28 + (year % (400 if year % 100 == 0 else 4) == 0), 31, 30, 31, 30, 31, 31, 30, 31,
            30, 31][month - 1]
    return f"{year:04}-{month:02}-{rng.choice([last, rng.randint(1, last)]):02}"


def clock(rng, places=9):
    fraction = rng.choice(["", digits(rng, 6, 6), digits(rng, places)])
    return (f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}"
            + ("." + fraction if fraction else ""))


def moment(rng):
    offset = rng.choice("+-") + f"{rng.randrange(16):02}"
    zone = rng.choice(["", "", "Z", " UTC", offset, offset + ":30", offset + "45",
                       offset + ":07:59"])
    return rng.choice([day(rng) + rng.choice(" T") + clock(rng) + zone] * 12
                      + [day(rng), f"{day(rng)} {clock(rng)[:5]}", "infinity", "-infinity"])


ODD_DAYS = [
    "0001-01-01", "0000-01-01", "9999-12-31", "10000-01-01", "0001-12-31 BC", "4714-11-24 BC",
    "4714-11-23 BC", "5874897-12-31", "5874898-01-01", "1999-12-31", "2000-02-29", "1900-02-29",
    "2023-02-29", "2024-02-30", "2024-00-10", "2024-13-01", "2024-01-00", "2024-1-1", "20240101",
    "2024/01/02", "01-02-2024", " 2024-01-02 ", "epoch", "infinity", "-infinity", "+infinity",
    "Infinity", *(f"2023-{month:02}-{last}" for month in range(1, 13) for last in (31, 32))]
ODD_CLOCKS = [
    "24:00:00", "24:00:01", "23:59:60", "23:59:60.5", "23:60:00", "25:00:00", "1:02:03", "12:34",
    "12:34:56.", "12:34.5", "23:59:59.9999995", "23:59:59.5", "00:00:00.0000005", "12:34:56 PM",
    "00:00:00.0000015", "00:00:00.0000025", "00:00:00.1234565", "00:00:00." + "4" * 20]
ODD_MOMENTS = [
    *ODD_DAYS, *(f"{date} {time}" for date in ("1999-12-31", "9999-12-31") for time in ODD_CLOCKS),
    *("2024-01-02 03:04:05" + zone for zone in (
        "+16", "+15:59", "+15:60", "+1", "+530", "+05:3", "+05:30:60", "+053000", ",05", "z", " Z",
        " +05", " EST", " Europe/Paris", "-00", "+05-30", " utc")),
    "0001-01-01 00:00:00+15", "9999-12-31 23:59:59-15", "4714-11-24 00:00:00+00 BC",
    "294276-12-31 23:59:59.999999", "294277-01-01 00:00:00", "2024-01-02t03:04:05"]


def interval(rng):
    def field(unit):
        return f"{rng.choice(['', '', '-', '+'])}{digits(rng, rng.choice([1, 2, 7]))} {unit}"

    dates = [field(rng.choice(names)) for names in (("year", "years"), ("mon", "mons", "months"),
                                                    ("day", "days")) if rng.random() < 0.5]
    times = rng.choice([
        [rng.choice(["", "-", "+"]) + digits(rng, 5, 0) + clock(rng)],
        [field(name) for name in ("hours", "minutes", "secs") if rng.random() < 0.5]])
    iso = f"P{digits(rng, 3)}Y{digits(rng, 2)}DT{digits(rng, 4)}M{digits(rng, 7)}.{digits(rng, 6)}S"
    return rng.choice([" ".join(dates + times) or "00:00:00"] * 4 + [iso])


def address(rng):
    groups = [rng.choice([0, 0, 0, 1, 0xFFFF, rng.getrandbits(16)]) for _ in range(8)]
    six = ipaddress.IPv6Address(struct.pack(">8H", *groups))
    four = str(ipaddress.IPv4Address(rng.getrandbits(32)))
    text = rng.choice([four, four, str(six), six.exploded.upper(), "::ffff:" + four, "::" + four])
    return text + rng.choice(["", f"/{rng.randint(0, 128 if ':' in text else 32)}"])


def network(rng):
    text = address(rng)
    return str(ipaddress.ip_network(text, strict=False)) if "/" in text else text


def hardware_address(rng):
    separator, size = rng.choice([(":", 1), ("-", 1), (".", 2), ("-", 2), (":", 3), (":", 6)])
    return rng.choice([str, str.upper])(rng.randbytes(6).hex(separator, size))


def ranges(bound, key, extremes):
    """`bound` makes a bound's text, and `key` sorts such texts as their values are sorted."""
    def ordinary(rng):
        bounds = sorted([bound(rng), bound(rng)], key=key)
        lower, upper = (rng.choice([text, text, f'"{text}"', f'"{text}"', ""])
                        for text in rng.choice([bounds] * 5 + [bounds[:1] * 2]))
        return rng.choice([f"{rng.choice('[(')}{lower},{upper}{rng.choice('])')}"] * 9 + ["empty"])

    low = extremes[0]
    return Family(ordinary, [
        "EMPTY", " empty ", "emptyx", "[]", "[,", "[,,]", '["",]', f"[{low}]", f" [{low},) ",
        f"[ {low} , )", f'["{low},)', f'["{low}"",)', f'[""{low},)', f"[\\{low},)", f"[{low},))",
        *(f"{ends[0]}{a},{b}{ends[1]}" for a in extremes for b in extremes
          for ends in ("[]", "()"))], '[](),"\\ 1')


def prose(rng, most):
    letters = rng.choice(["abc xyz", "abc xyz", "aé€😀 ", "a\"\\,{}'\t\n\r\v\f\x01\x7f/ "])
    return "".join(rng.choices(letters, k=rng.randint(0, most)))


def texts(most):
    return Family(lambda rng: prose(rng, most), [
        letter * (most + more) + tail for letter in "aé😀" for more in (-1, 0, 1)
        for tail in ("", " ", "   ", " a", "\t")] + ["a" * 256 + "b", "a" * 5000], "aé ")


def document(rng, depth=3):
    """JSON text, with the repeated keys, spacing and number forms that a library would tidy."""
    def string(text):
        return json.dumps(text, ensure_ascii=rng.random() < 0.3)

    def space():
        return rng.choice(["", "", "", " ", "\n\t\r "])

    count = rng.choice([0, 1, 2, 3, 5, 70 if depth == 1 else 4])
    kind = rng.randrange(6 if depth else 3)
    if kind == 0:
        return string(prose(rng, rng.choice([5, 40])))
    if kind == 1:
        return (sign(rng) + str(int(digits(rng, rng.choice([4, 25]))))
                + rng.choice(["", "." + digits(rng, 12)]) + rng.choice(["", "", "e3", "E-05"]))
    if kind == 2:
        return rng.choice(["true", "false", "null"])
    values = [space() + document(rng, depth - 1) + space() for _ in range(count)]
    if kind == 3:
        return "[" + space() + ",".join(values) + "]"
    keys = [rng.choice(["", "shared "]) + prose(rng, 3) for _ in values]
    return "{" + ",".join(f"{space()}{string(k)}{space()}:{v}" for k, v in zip(keys, values)) + "}"


DOCUMENTS = Family(document, [
    "[", "]", "{}", "[]", "[,]", "[1,]", "[1 2]", "{,}", '{"a"}', '{"a":}', '{"a":1,}', "{1:2}",
    "[}", "{]", "[]]", "1 1", "1,", " 1 ", "\f1", "01", "-", "-0", "-0.0", "1.", ".5", "+1", "1e",
    "1e+", "1x", "1e100", "1e999", "1e-999", "1e200000", '{"a":1e200000,"a":1}', "NaN", "tru",
    "truex", "True", '"', '"\\"', '"\\', '"\\x"', '"\t"', '"\\u12"', '"\\u12G4"', '"\\u0000"',
    '"\\u007f\\u0080\\u07ff\\u0800\\uffff"', '"\\ud83d"', '"\\ude00"', '"\\ud83d\\u0041"',
    '"\\ud83d\\ud83d"', '"\\udbff\\udfff"', '"\\/"', "[" + "0," * 511 + "0]",
    "[" + "0," * 600 + "0]", "{" + '"":0,' * 203 + '"":1}',
    *("[" * n + "]" * n for n in (63, 64, 65, 300)), "[" * 900], '{}[]",:\\01.e-u t')


def arrays(family):
    def quote(text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def element(rng):
        text = family.ordinary(rng)
        bare = text.strip() == text and text.isprintable() and not set(text) & set('{}",\\')
        return rng.choice([text if bare and text else quote(text)] * 6 + [quote(text), "NULL"])

    def nested(rng, extents):
        if not extents:
            return element(rng)
        items = (nested(rng, extents[1:]) for _ in range(extents[0]))
        return "{" + rng.choice([",", ", "]).join(items) + "}"

    def ordinary(rng):
        if rng.random() < 0.25:
            return nested(rng, rng.choices([1, 1, 2, 3], k=rng.choice([2, 2, 3, 6])))
        return nested(rng, [rng.choice([0, 1, 2, 3, 8, 9, 33 if rng.random() < 0.9 else 300])])

    return Family(ordinary, [
        "{", "}", "{ }", " {} ", "{}}", "{,}", "{1,}", "{,1}", "{ 1 , 2 }", "{1 2}", "{\t1\v}",
        "{null}", "{nUlL }", '{"NULL"}', "{N\\ULL}", '{""}', '{"1"2}', '{1"2"}', '{"1" "2"}',
        '{"1}', '{"1\\"}', '{"1\\}', "{\\1}", "{{1},{2}}", "{{}}", "{1,{2}}", "[0:1]={1,2}",
        "{{1},2}", "{{1},{2,3}}", "{{1,2},{3}}", "{{1},{{2}}}", "{{{1}},{2}}", "{{1},{}}", "{{1}",
        "{{1}}}", "{{1}{2}}", "{{1},}", "{ { 1 } , {1 } }", "{{1},NULL}", "{" * 7 + "1" + "}" * 7,
        "[1:1][0:1]={{1,1}}", "[1:2]={1,2}", "{1}2",
        *("{" + quote(text) + "}" for text in family.odd[:12])],
        '{}",\\ 1')


MOMENTS = Family(moment, ODD_MOMENTS, "0123569-+:.TZ ,")
CLOCKS = Family(clock, ODD_CLOCKS, "0123569:. ")
ZONED_CLOCKS = Family(
    lambda rng: clock(rng) + rng.choice(["Z", "+00", "-08", "+05:30", "-0330", "+15:59:59"]),
    [*(text + "+01" for text in ODD_CLOCKS), "01:02:03+16", "01:02:03-00", "01:02:03+1",
     "01:02:03 EST", "2024-07-01 01:02:03 Europe/Paris"], "0123569:.+- Z")
INTERVALS = Family(interval, [
    "0", "1", "1 day 1 day", "1 day 1 year", "1 hour 02:03:04", "1 day 2", "1 day ", "1  day",
    "1day", "1 Day", "1 s", "1 ms", "1 dayss", "1 yrs 2 hrs", "1.5 days", "1 week", "1 day ago",
    "@ 1 day", "-1 days 02:03:04", "-1 year 2 mons", "1-2", "02:03", "02:60:00", "02:03:60",
    "-00:00:00.5", "99999999 years 99999999 mons", "178956971 years", "2147483647 days",
    "2562047788:00:54.775807", "-2562047788:00:54.775807", "infinity", "-infinity", "P", "PT",
    "P1DT", "P1M", "PT1M", "P1W", "P1S", "PT1D", "P1D1Y", "P-1D", "P1.5D", "PT1.S", "PT1.0000005S",
    "P00010203", "PT010203", "P1YT1HT1S", "100:00:00", "1 mon -1 days +00:00:01"], "019-+:. sdPTM")
MOODS = Family(lambda rng: rng.choice(LABELS), ["Sad", "sad ", "sa", "x" * 64, "x" * 62], "ax ")

TYPES = {
    "bool": Family(
        lambda rng: rng.choice(["t", "f", "true", "FALSE", "yes", "n", "on", "off", "1", "0"]),
        ["o", "of", "ON", "onn", "tr", "truee", " t ", "\tt", "10", "2", "\x11", "falsefalse"],
        "tfrueno01 "),
    "int2": integers(16), "int4": integers(32), "int8": integers(64),
    "float4": floats(32), "float8": floats(64),
    "numeric": numerics(30, 12), "numeric(15,2)": numerics(13, 2), "numeric(5,0)": numerics(5, 0),
    "numeric(3,3)": numerics(0, 3), "numeric(12,7)": numerics(5, 7),
    "numeric(4,-2)": numerics(5, 0), "numeric(80,70)": numerics(10, 9),
    "numeric(2,5)": numerics(0, 5)._replace(ordinary=lambda rng: "0.000" + digits(rng, 2)),
    "date": Family(day, ODD_DAYS, "0123489-/ "),
    "time": CLOCKS, "time(2)": CLOCKS,
    "timestamp": MOMENTS, "timestamp(0)": MOMENTS, "timestamptz": MOMENTS,
    "timestamptz(3)": MOMENTS,
    "interval": INTERVALS, "interval(1)": INTERVALS,
    "uuid": Family(
        lambda rng: rng.choice([str, str, lambda u: u.hex, lambda u: f"{{{u}}}".upper()])(
            uuid.UUID(int=rng.getrandbits(128))),
        ["-".join(["a0ee"] * 8), "{" + "0" * 32 + "}", "0" * 31, "0" * 33, "0" * 36],
        "09afAFgG@`-{"),
    "text": texts(70), "varchar": texts(20), "varchar(7)": texts(7), "bpchar": texts(20),
    "char(1)": texts(1), "char(25)": texts(25), "char(64)": texts(64), "char(100)": texts(100),
    "bytea": Family(
        lambda rng: rng.choice(["\\x" + rng.randbytes(rng.randrange(70)).hex(),
                                "é\\\\\\001\\377z"]),
        ["\\x", "\\x0", "\\X00", "\\xAb", "\\x00 11", "\\x 001", "\\", "a\\", "\\400", "\\08",
         "\\00", "\\\\\\"], "\\x07fg "),
    "json": DOCUMENTS, "jsonb": DOCUMENTS,
    "inet": Family(address, [
        "::", "::/0", ":", ":::", "::1", "::2", "1::", "1:", ":1", "1::2::3", "12345::", "::1:0",
        "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "1:2:3:4::5:6:7:8", "1:2:3:4:5:6:7:8:9", "::1/129",
        "1:2:3:4:5:6:7", "1:2:3:4:5:6:1.2.3.4", "1.2.3.4::", "::1.2.3", "::1.2.3.4:5", "::1/08",
        "::01.2.3.4", "1.2.3", "1.2.3/24", "1.2.3.4.", "1.2.3.256", "01.2.3.4", "1.2.3.4/33",
        "1.2.3.4/", "1.2.3.4/08", "1.2.3.4/256", " 1.2.3.4", "fe80::1%1"], "019af:./"),
    "cidr": Family(network, [
        "10", "10.1", "10.1.2", "10/8", "224.0.0.0", "10.0.0.1/8", "10.128.0.0/8", "10.128.0.0/9",
        "0.0.0.0/0", "128.0.0.0/0", "1.2.3.4/33", "010.0.0.0/8", "10.0.0.0/08", "0x0a", "::/0",
        "::1/127", "::2/127", "1::/15", "::ffff:1.2.3.0/120"], "019af:./"),
    "macaddr": Family(hardware_address, [
        "8:0:2b:1:2:3", "08:00-2b:01:02:03", "08.00.2b.01.02.03", "0800:2b01:0203", "08002b.010203",
        "0800.2b01-0203", "0x:00:2b:01:02:03", " 08002b010203", "08002b01020", "08002b0102030",
        "08:00:2b:01:02:03:04:05"], "09afG:-. x"),
    "oid": Family(lambda rng: str(rng.getrandbits(rng.randint(1, 32))), [
        "4294967295", "4294967296", "9999999999", "10000000000", "-1", "-2147483649", "+1", "010",
        "00", "0x10", " 1 ", "1_0"], "0189-+ x/:"),
    "timetz": ZONED_CLOCKS, "timetz(2)": ZONED_CLOCKS,
    "int4range": ranges(small_integer, int, ["-2147483648", "2147483646", "2147483647"]),
    "int8range": ranges(small_integer, int, [str(-2 ** 63), str(2 ** 32), str(2 ** 63 - 1)]),
    "smallrange": ranges(small_integer, int, ["-32768", "32767", "32768"]),
    "numrange": ranges(numerics(9, 6).ordinary, Decimal,
                       ["-1.0", "-1", "0", "1e4", "10000.0001", "NaN", "Infinity", "-Infinity",
                        "1" * 244, "1" * 252]),
    "floatrange": ranges(lambda rng: f"{rng.uniform(-9, 9):.2f}", float,
                         ["-0", "0", "Infinity", "NaN"]),
    "daterange": ranges(day, str, ["-infinity", "2024-02-29", "5874897-12-31", "infinity"]),
    "timerange": ranges(lambda rng: clock(rng, 6), str, ["00:00", "1:02 PM", "24:00:00"]),
    "tsrange": ranges(lambda rng: f"{day(rng)} {clock(rng, 6)}", str, ["-infinity", "Jan 5 2024"]),
    "tstzrange": ranges(lambda rng: f"{day(rng)} {clock(rng, 6)}+03", lambda text: text[:-3],
                        ["0001-01-01 BC", "2024-03-31 02:30", "2024-03-31 01:30Z", "infinity"]),
    "mood": MOODS, "feeling": MOODS, "dear": numerics(13, 2), "code": texts(25),
}
TYPES.update({name + "[]": arrays(TYPES[name]) for name in (
    "bool", "int2", "int4", "int8", "float4", "float8", "numeric(15,2)", "date", "timestamptz(3)",
    "interval", "uuid", "varchar(7)", "text", "bytea", "inet", "mood", "dear", "oid", "timetz",
    "macaddr", "cidr", "int4range", "tstzrange")})
TYPES["jsonb[]"] = arrays(DOCUMENTS._replace(ordinary=lambda rng: document(rng, 1)))
TYPES["codes"] = arrays(texts(25))


def mutated(rng, text, alphabet):
    """Text or bytes with one item inserted, replaced or removed, or with its end cut off."""
    at = rng.randint(0, len(text))
    pick = rng.randrange(len(alphabet))
    new = alphabet[pick:pick + 1]
    return text[:at] + rng.choice([new + text[at:], new + text[at + 1:], new + text[at + 1:],
                                   text[at + 1:], text[:0]])
