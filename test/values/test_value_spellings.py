"""Common spellings of dates and times are converted, and mean what DateStyle makes them mean."""

import calendar
import random

import pytest

from harness import settings
from value_checks import FORMATS, as_text, check_loads
from value_samples import day, digits, mutated

ORDERS = ["MDY", "DMY", "YMD"]


def date(rng, order):
    """A date that is valid under that order."""
    year, month, dom = map(int, day(rng).split("-"))
    short = f"{year % 100:02}" if 1970 <= year < 2070 and rng.random() < 0.4 else f"{year:04}"
    numbers = {"Y": short, "M": rng.choice([f"{month}", f"{month:02}"]),
               "D": rng.choice([f"{dom}", f"{dom:02}"])}
    layout = rng.choice([order, order, "YMD" if len(short) == 4 else order])
    if rng.random() < 0.5:
        return rng.choice("/.-").join(numbers[field] for field in layout)
    name = rng.choice([calendar.month_name[month], calendar.month_abbr[month]])
    numbers["M"] = rng.choice([str, str.upper, str.lower])(name)
    layout = rng.choice(["MDY", "DMY", "YMD"] if len(short) == 4 else [layout])
    return rng.choice(["{} {} {}", "{} {}, {}", "{}-{}-{}", "{}/{}/{}", "{}.{}.{}"]).format(
        *(numbers[field] for field in layout))


def time(rng, zones=("", "", "", "Z", " UTC", "+01", " -05:30", " +0245")):
    half = rng.choice(["", " AM", " PM", "am", "pm", " Pm"])
    hour = rng.randint(1, 12) if half else rng.randrange(24)
    rest = rng.choice(["", f":{rng.randrange(60):02}", f":{rng.randrange(60):02}.{digits(rng, 8)}"])
    zone = rng.choice(zones)
    return (f"{hour:0{rng.randint(1, 2)}}:{rng.randrange(60):02}{rest}{half}"
            + (" " + zone.lstrip() if half and zone else zone))


def spelled(rng, name, order):
    if name.startswith("timetz"):
        return time(rng, zones=("Z", " UTC", "+01", " -05:30", "-15:59:59"))
    if name == "time":
        return time(rng)
    return date(rng, order) + rng.choice(["", " " + time(rng), " " + time(rng), ", " + time(rng)])


def doubtful_date(rng):
    """Three fields in any order, of any length, which may or may not be a date."""
    fields = ["0", "00", "1", "02", "12", "13", "29", "31", "32", "69", "70", "001", "060", "0000",
              "0001", "0069", "2023", "2024", "12024", "feb", "Sept", "septe", "MAY", "dec", "mon"]
    between = rng.choice(["//", "..", "--", "  ", "  ", "/-", " -", "- ", " ,", "__"])
    first, second, third = rng.choices(fields, k=3)
    return first + between[0] + second + between[1] + third


ODD_TIMES = [
    "0:00 AM", "0:30 PM", "12:00 AM", "12:00 PM", "13:00 PM", "13:00 AM", "11:59:60 PM", "24:00",
    "11:59:59.9999995 PM", "1:2", "1:02:3", "001:02", "1:02.5", "1:02:", "1:02 A", "1:02 PMT",
    "1:02  PM", "1:02 PM-05", "1:02 PM+05", "1:02PMZ", "1:02 PM PM", "1:02 +05 PM", "1:02 PM ",
    "1:02 P.M.", "1:02  UTC", "1:02UTC", "1:02 + 05", "1:02 +16", "1:02 EST", "PM 1:02", "1 PM"]


@pytest.mark.seeds(1)
@pytest.mark.parametrize("name, order", [
    *((name, order) for name in ("date", "timestamptz") for order in ORDERS),
    ("timestamp(2)", "DMY"), ("time", "MDY"), ("timetz(3)", "MDY")])
def test_spellings_end_as_on_the_server(conn, name, order, seed):
    rng = random.Random(f"{name} {order} {seed}")
    conn.execute(f"""CREATE UNLOGGED TABLE t (v {name});
                     SET TimeZone = 'America/New_York'; SET DateStyle = 'ISO, {order}'""")
    values = [spelled(rng, name, order) for _ in range(1000)]
    assert check_loads(conn, FORMATS["text"], [as_text(values)]) == (0, 0)

    has_date = name.startswith(("date", "timestamp"))
    odd = [mutated(rng, text, "0139/.-:, TAPM") for text in values[:50]]
    odd += [doubtful_date(rng) for _ in range(100 * has_date)]
    odd += [rng.choice(["01/02/03 ", "1.2.2003T", "Jan 2 03 ", "2-Jan-03T"]) * has_date + text
            for text in ODD_TIMES]
    failed, _ = check_loads(conn, FORMATS["text"], [as_text([text]) for text in odd])
    assert 0 < failed < len(odd)


def test_a_time_without_an_offset_is_converted_only_in_a_zone_that_never_changes(conn):
    conn.execute("CREATE TABLE t (v timetz)")
    for zone, deferred in (("UTC", 0), ("<+0330>-3:30", 0), ("Asia/Tokyo", 1)):
        with settings(conn, {"TimeZone": zone}):
            assert check_loads(conn, FORMATS["text"], [b"1:02 PM\n"]) == (0, deferred)


@pytest.mark.parametrize("word, text", [("PM", "1/2/2024 1:02 PM"), ("MAY", "May 5 2024")])
def test_a_word_that_abbreviates_a_zone_is_left_to_the_server(conn, installation, word, text):
    (installation.sharedir / f"timezonesets/With{word}").write_text(
        f"Z 0\nUTC 0\n{word} 3600\n")
    conn.execute("CREATE TABLE t (v timestamptz)")
    assert check_loads(conn, FORMATS["text"], [as_text([text])]) == (0, 0)
    with settings(conn, {"timezone_abbreviations": f"With{word}"}):
        assert check_loads(conn, FORMATS["text"], [as_text([text])])[1] == 1
    assert check_loads(conn, FORMATS["text"], [as_text([text])]) == (0, 0)
