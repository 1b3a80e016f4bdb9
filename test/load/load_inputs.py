"""Seeded generators of COPY options, values and inputs, valid and broken.

Nothing here knows what an input should load as; the stock server is asked. So an encoder that
now and then spells a row wrongly only adds to the broken inputs.
"""

import datetime
import uuid
from dataclasses import dataclass, field

from harness import kernels

KERNELS = kernels()
PLAIN = "abcdefghijklmnopqrstuvwxyz ABC0123456789"
AWKWARD = list("ab N.,;|\t\"'\\\n\r%\x01\x7féß€日😀") + ["\\.", "\r\n", '""', "\\N", "\\\\"]
DAMAGE = [b"\0", b"\xff", b"\xc3", b"\xe2\x82", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80",
          b"\n", b"\r", b"\r\n", b'"', b"'", b"\\", b"\\.", b"\\.\n", b"\n\\.\n", b"\r\n\\.\r\n",
          b"\\0", b"\\xff", b"\\377", b",", b"\t", b"|", b"x", b"-", b"9" * 25]
TEXT_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\b": "\\b", "\f": "\\f"}


class Verbatim(str):
    """A field that is neither quoted nor escaped, as the DEFAULT marker must be."""


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def some_text(rng, longest=None):
    length = rng.choice([0, 1, 3, 8, 8, 20, 20, 63, 64, 126, 127, 300])
    alphabet = AWKWARD if rng.random() < 0.3 else PLAIN
    return "".join(rng.choices(alphabet, k=length))[:longest]


def long_text(rng):
    """Around or above the size at which a row is toasted; half of them compress well."""
    length = rng.choice([rng.randrange(1900, 2100), 5000, 20000])
    return "ab" * (length // 2) if rng.random() < 0.5 else rng.randbytes(length // 2).hex()


def integer(bits):
    def generate(rng):
        limit = 1 << rng.randrange(1, bits)
        return str(rng.choice([rng.randrange(-limit, limit), limit - 1, -limit]))
    return generate


def moment(rng):
    return datetime.datetime(2000, 1, 1) + datetime.timedelta(
        seconds=rng.randrange(-2**31, 2**31), microseconds=rng.choice([0, rng.randrange(10**6)]))


# Every width and alignment, types with a converter of their own, and types without one.
TYPES = {
    "int2": integer(16),
    "int4": integer(32),
    "int8": integer(64),
    "float4": lambda rng: f"{rng.uniform(-1e6, 1e6):.6g}",
    "float8": lambda rng: repr(rng.uniform(-1, 1) * 10.0 ** rng.randrange(-20, 20)),
    "numeric": lambda rng: f"{rng.uniform(-1e9, 1e9):.{rng.randrange(9)}f}",
    "numeric(12,2)": lambda rng: f"{rng.uniform(-1e6, 1e6):.{rng.randrange(4)}f}",
    "bool": lambda rng: rng.choice(["t", "f", "true", "no", " 1"]),
    "date": lambda rng: rng.choice([str(moment(rng).date())] * 8 + ["Jan 8 1999", "J2451187"]),
    "timestamp": lambda rng: str(moment(rng)),
    "timestamptz": lambda rng: str(moment(rng)) + rng.choice(["", "+00", "-05:30"]),
    "time": lambda rng: str(moment(rng).time()),
    "interval": lambda rng: f"{rng.randrange(99)} days {moment(rng).time()}",
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "text": lambda rng: long_text(rng) if rng.random() < 0.01 else some_text(rng),
    "varchar(30)": lambda rng: some_text(rng, 30),
    "char(7)": lambda rng: some_text(rng, 7),
    "bytea": lambda rng: "\\x" + rng.randbytes(rng.randrange(20)).hex(),
    "jsonb": lambda rng: f'{{"n": {rng.randrange(99)}, "s": ["a\\"b", null]}}',
    "int4[]": lambda rng: "{" + ",".join(map(str, range(rng.randrange(4)))) + "}",
    "name": lambda rng: some_text(rng, 70),
    '"char"': lambda rng: rng.choice("xyz"),
    "point": lambda rng: f"({rng.randrange(99)},{rng.random()})",
    "macaddr": lambda rng: rng.randbytes(6).hex(":"),
    "int4range": lambda rng: f"[0,{rng.randrange(99)})",
}


def tuning(rng):
    """Settings that change how pg_haul works but never what it stores."""
    # One draw however many kernels there are, so that a seed makes the same case on any processor.
    kernel = KERNELS[int(rng.random() * len(KERNELS))]
    return {"pg_haul.kernel": kernel, "pg_haul.threads": rng.choice([0, 1, 3]),
            "pg_haul.chunk_bytes": rng.choice([64, rng.randrange(64, 300), 4096, 1 << 18])}


@dataclass
class Dialect:
    """One way to spell rows, and the COPY options that say so."""

    csv: bool
    delimiter: str
    null: str
    newline: str = "\n"
    quote: str = '"'
    escape: str = '"'
    header: str = "false"
    more: list = field(default_factory=list)

    @classmethod
    def usual(cls, csv):
        return cls(True, ",", "") if csv else cls(False, "\t", "\\N")

    @classmethod
    def random(cls, rng, columns, major):
        dialect = cls.usual(rng.random() < 0.6)
        dialect.newline = rng.choice(["\n", "\n", "\n", "\r\n", "\r\n", "\r"])
        dialect.header = rng.choice(["false", "false", "true", "match"])
        if rng.random() < 0.4:
            dialect.delimiter = rng.choice("|;,\t :-\x01" + ("0e.\\" if dialect.csv else ""))
        if rng.random() < 0.4:
            dialect.null = rng.choice(["", "NULL", "\\N", "é", "1", "N" * 70])
        if dialect.delimiter in dialect.null:
            dialect.null = ""
        if dialect.csv:
            dialect.quote = rng.choice([c for c in '"""""\'%\\.'
                                        if c not in dialect.delimiter + dialect.null])
            dialect.escape = rng.choice([dialect.quote, dialect.quote, "\\", "'"])
            for option in ("FORCE_NULL", "FORCE_NOT_NULL"):
                if rng.random() < 0.2:
                    some = ", ".join(rng.sample(columns, min(len(columns), 2)))
                    star = major >= 17 and rng.random() < 0.2
                    dialect.more.append(f"{option} *" if star else f"{option} ({some})")
        return dialect

    def options(self):
        quoting = [f"QUOTE {literal(self.quote)}", f"ESCAPE {literal(self.escape)}"]
        return ", ".join([f"FORMAT {'csv' if self.csv else 'text'}", f"HEADER {self.header}",
                          f"DELIMITER {literal(self.delimiter)}", f"NULL {literal(self.null)}",
                          *(quoting if self.csv else []), *self.more])

    def csv_field(self, rng, value):
        def quoted(part):
            return self.quote + "".join(self.escape + c if c in (self.quote, self.escape) else c
                                        for c in part) + self.quote

        needed = value in (self.null, "\\.") or any(
            c in value for c in (self.delimiter, self.quote, "\n", "\r"))
        chance = rng.random()
        if not needed and chance < 0.03:
            return value[:1] + quoted(value[1:3]) + value[3:]
        return quoted(value) if needed or chance < 0.1 else value

    def text_field(self, rng, value):
        escapes = {self.delimiter: "\\" + self.delimiter, **TEXT_ESCAPES}
        chance = rng.random()
        if chance < 0.02:
            return "".join(rng.choice([f"\\{b:03o}", f"\\x{b:02x}"]) for b in value.encode())
        if chance < 0.1:
            escapes.update({"\n": "\\\n", "\r": "\\\r", "\t": "\\\t", "q": "\\q"})
        return value.translate(str.maketrans(escapes))

    def encode(self, rng, columns, rows):
        spell = self.csv_field if self.csv else self.text_field
        lines = [self.delimiter.join(self.null if value is None else
                                     value if isinstance(value, Verbatim) else spell(rng, value)
                                     for value in row)
                 for row in ([] if self.header == "false" else [columns]) + rows]
        ending = self.newline if lines and (not lines[-1] or rng.random() < 0.8) else ""
        return (self.newline.join(lines) + ending).encode()


def damage(rng, data):
    """Inserts, replaces or removes a few bytes, or cuts the input short."""
    at = rng.choice([rng.randint(0, len(data))] * 4 + [len(data), min(len(data), 2)])
    insert = rng.choice(DAMAGE)
    return data[:at] + rng.choice([insert + data[at:], insert + data[at:], insert + data[at + 1:],
                                   data[at + rng.randint(1, 9):], b""])


def in_messages(rng, data):
    cuts = sorted(rng.sample(range(len(data)), min(len(data), rng.choice([0, 3, 40]))))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)]) if start < end]


def source(rng, folder, data, name="input"):
    """Returns what follows FROM, and the messages to send if that is STDIN."""
    kind = rng.choice(["file", "file", "stdin", "stdin", "program"])
    if kind == "stdin":
        return "STDIN", in_messages(rng, data)
    path = folder / name
    path.write_bytes(data)
    return (f"'{path}'" if kind == "file" else f"PROGRAM 'exec cat {path}'"), None
