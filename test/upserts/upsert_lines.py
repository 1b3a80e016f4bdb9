"""A seeded generator of deliveries: the rows that a table has, and the lines that arrive for it."""

from load_inputs import tuning

# How often a row is new, unchanged, changed, or in the table but not in the input.
MIXES = [*[(1, 1, 1, 1), (1, 30, 3, 0)] * 4, (30, 1, 1, 1), (1, 1, 1, 40),
         (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0)]
ORDERS = ["ascending", "ascending", "descending", "shuffled", "shuffled", "nearly", "two runs"]
REPEATS = ["none", "none", "one", "adjacent", "far apart", "anywhere", "one key", "all twice"]


def ordered(rng, lines):
    manner = rng.choice(ORDERS)
    if manner == "nearly":
        lines = list(lines)
        for _ in range(3):
            lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))))
        return lines
    return {"ascending": lines, "descending": lines[::-1], "two runs": lines[::2] + lines[1::2],
            "shuffled": rng.sample(lines, len(lines))}[manner]


def repeated(rng, lines, again):
    """Adds lines for keys that have one, before it or after it. again(line) makes such a line."""
    manner = rng.choice(REPEATS)
    if manner == "all twice":
        return lines + [again(line) for line in lines]
    if manner == "adjacent":
        return [each for line in lines for each in
                [line, *(again(line) for _ in range(rng.choice([0, 0, 0, 1, 2])))]]
    if manner == "far apart":
        return [again(lines[-1]), *lines, again(lines[0])]
    some = 1 + len(lines) // 5
    chosen = {"none": [], "one": [rng.choice(lines)], "one key": [rng.choice(lines)] * some,
              "anywhere": rng.choices(lines, k=some)}[manner]
    lines = list(lines)
    for line in chosen:
        lines.insert(rng.randint(0, len(lines)), again(line))
    return lines


def delivery(rng, rows, changed, respelled=dict):
    """Returns the table's rows and the input's, made of `rows`, which are in the order of the key.

    changed(row) returns a row of the same key with other values. respelled(row) returns a copy of
    the row, whose key may be written differently.
    """
    fates = rng.choices(["new", "unchanged", "changed", "absent"], rng.choice(MIXES), k=len(rows))
    if rng.random() < 0.25:
        fates.sort(reverse=rng.random() < 0.5)

    def line(number, is_changed):
        return number, respelled(changed(rows[number]) if is_changed else rows[number])

    lines = [line(number, fate == "changed") for number, fate in enumerate(fates)
             if fate != "absent"] or [line(0, True)]
    lines = repeated(rng, ordered(rng, lines), lambda first: line(first[0], rng.random() < 0.5))
    old = [row for row, fate in zip(rows, fates) if fate != "new"]
    return ordered(rng, old) if old else [], [row for _, row in lines]


def small_memory(rng):
    return {**tuning(rng), "work_mem": rng.choice(["64kB", "64kB", "4MB"]),
            "maintenance_work_mem": rng.choice(["1MB", "1MB", "64MB"])}


def encode(rng, dialect, names, rows):
    return dialect.encode(rng, names, [[row[name] for name in names] for row in rows])
