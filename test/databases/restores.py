"""Databases to dump and restore, and the command, for the tests of `pg_haul restore`."""

import itertools
import json
import re
import subprocess

_numbers = itertools.count()

SHOP = """
CREATE TABLE region (id int PRIMARY KEY, name text UNIQUE);
CREATE TABLE customer (id serial PRIMARY KEY, region int REFERENCES region, note text);
CREATE TABLE orders (id bigint PRIMARY KEY, customer int REFERENCES customer
                     DEFERRABLE INITIALLY DEFERRED, region int REFERENCES region, pad text);
CREATE INDEX ON orders (customer);
INSERT INTO region SELECT i, 'r' || i FROM generate_series(1, 5) i;
INSERT INTO customer (region, note)
    SELECT i % 5 + 1, E'a;\\n''b"\\\\.' FROM generate_series(1, 99) i;
INSERT INTO orders SELECT i, i % 99 + 1, i % 5 + 1, md5(i::text) FROM generate_series(1, 4000) i;
SELECT lo_from_bytea(7001, convert_to(repeat('large', 60000), 'UTF8')), lo_create(7002);
COMMENT ON LARGE OBJECT 7001 IS 'large';
"""

# Each of these would fail, or end differently, if it were loaded through its keys or out of order.
AWKWARD = """
CREATE TABLE hen (id int PRIMARY KEY, egg int);
CREATE TABLE egg (id int PRIMARY KEY, hen int REFERENCES hen, elder int REFERENCES egg);
INSERT INTO hen VALUES (1, 2);
INSERT INTO egg VALUES (2, 1, 3), (3, 1, NULL);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg;

CREATE TABLE orphan (region int, n int);
INSERT INTO orphan VALUES (77, -1);
ALTER TABLE orphan ADD FOREIGN KEY (region) REFERENCES region NOT VALID,
                   ADD CHECK (n > 0) NOT VALID;

CREATE TABLE lookup (n int);
INSERT INTO lookup VALUES (1), (2);
CREATE FUNCTION looked_up(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE found int;
BEGIN SELECT n INTO STRICT found FROM public.lookup WHERE n = $1; RETURN found; END
$$;
CREATE TABLE a_indexed (n int, pad text);
INSERT INTO a_indexed SELECT 1, md5(i::text) FROM generate_series(1, 50) i;
CREATE INDEX ON a_indexed (looked_up(n));
CREATE INDEX ON a_indexed (pad) WHERE looked_up(n) > 0;
CREATE TABLE z_checked (n int CHECK (looked_up(n) > 0), pad text);
INSERT INTO z_checked SELECT 2, md5(i::text) FROM generate_series(1, 50) i;

CREATE TABLE z_generated (n int, pad text, found int GENERATED ALWAYS AS (looked_up(n)) STORED);
INSERT INTO z_generated TABLE z_checked;
CREATE TABLE z_keyed (n int, pad text) PARTITION BY LIST (looked_up(n));
CREATE TABLE z_keyed_2 PARTITION OF z_keyed FOR VALUES IN (2);
INSERT INTO z_keyed TABLE z_checked;
CREATE DOMAIN known AS int CHECK (looked_up(VALUE) > 0);
CREATE TABLE z_nested (n known[], pad text);
INSERT INTO z_nested SELECT ARRAY[n], pad FROM z_checked;

CREATE TABLE booking (during int4range, seat int UNIQUE DEFERRABLE, tags int[],
                      twice int GENERATED ALWAYS AS (seat * 2) STORED,
                      EXCLUDE USING gist (during WITH &&));
INSERT INTO booking VALUES ('[1,3)', 1, '{1}'), ('[3,5)', 2, '{2}');
CREATE INDEX ON booking USING gin (tags);
CREATE STATISTICS booking_stats ON seat, twice FROM booking;

CREATE TABLE measure (id int PRIMARY KEY, region int REFERENCES region) PARTITION BY RANGE (id);
CREATE TABLE measure_low PARTITION OF measure FOR VALUES FROM (0) TO (50);
CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY, region int REFERENCES region);
CREATE TABLE measure_high PARTITION OF measure DEFAULT;
CREATE TABLE remark (measure int REFERENCES measure);
INSERT INTO measure SELECT i, 1 FROM generate_series(1, 99) i;
INSERT INTO remark VALUES (1), (99);
INSERT INTO scratch VALUES (1, 1);
CREATE TABLE elder (id int PRIMARY KEY);
CREATE TABLE heir (more text) INHERITS (elder);
INSERT INTO elder VALUES (1);
INSERT INTO heir VALUES (1, 'again');
CREATE TABLE no_columns ();
INSERT INTO no_columns DEFAULT VALUES;

CREATE SCHEMA "odd; ""schema";
CREATE TABLE "odd; ""schema"."two
lines; é" ("a WHERE (b" int PRIMARY KEY REFERENCES region);
INSERT INTO "odd; ""schema"."two
lines; é" VALUES (1);
CREATE FUNCTION forged() RETURNS text LANGUAGE sql AS $$ SELECT $x$ it's;
--
-- TOC entry 1 (class 0 OID 0)
--

SET default_tablespace = nowhere;
\\unrestrict x
$x$ $$;

CREATE SCHEMA guarded;
CREATE TABLE guarded.parent (id int PRIMARY KEY);
CREATE TABLE guarded.child (id int REFERENCES guarded.parent);
GRANT USAGE ON SCHEMA guarded TO restore_owner;
ALTER TABLE guarded.parent OWNER TO restore_owner;
INSERT INTO guarded.parent VALUES (1);
INSERT INTO guarded.child VALUES (1);

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER refuse BEFORE INSERT ON scratch FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE RULE nothing AS ON INSERT TO lookup DO INSTEAD NOTHING;
ALTER TABLE customer ENABLE ROW LEVEL SECURITY, CLUSTER ON customer_pkey;
CREATE POLICY nobody ON customer USING (false);
ALTER TABLE region REPLICA IDENTITY USING INDEX region_pkey;
COMMENT ON CONSTRAINT orders_region_fkey ON orders IS 'a key';
CREATE VIEW grouped AS SELECT id, note FROM customer GROUP BY id;
CREATE MATERIALIZED VIEW totals AS SELECT region, count(*) FROM orders GROUP BY 1;
CREATE UNIQUE INDEX ON totals (region);
CREATE MATERIALIZED VIEW a_total AS SELECT sum(count) FROM totals;
CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS one WITH NO DATA;
CREATE FUNCTION no_drops() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
CREATE EVENT TRIGGER no_drops ON sql_drop EXECUTE FUNCTION no_drops();
"""


class Database:
    """A new database, and the programs that work on it."""

    def __init__(self, cluster, sql="", options=""):
        self.cluster, self.name = cluster, f"restore_{next(_numbers)}"
        with cluster.connect() as conn:
            if not conn.execute("SELECT FROM pg_roles WHERE rolname = 'restore_owner'").rowcount:
                conn.execute("CREATE ROLE restore_owner LOGIN")
            conn.execute(f"CREATE DATABASE {self.name} TEMPLATE template0 {options}")
        self.sql(sql)

    def connect(self):
        return self.cluster.connect(self.name, client_encoding="UTF8")

    def sql(self, statements):
        with self.connect() as conn:
            cursor = conn.execute(statements)
            return cursor.fetchall() if cursor.description is not None else None

    def dump(self, folder, *options):
        path = folder / f"archive_{next(_numbers)}"
        self.cluster.run("pg_dump", "--no-sync", "-f", path, *(options or ["-Fc"]),
                         dbname=self.name)
        return path

    def pg_restore(self, archive, *options):
        self.cluster.run("pg_restore", "-d", self.name, archive, *options)
        return self

    def start(self, archive, *options, **variables):
        return subprocess.Popen(
            [self.cluster.installation.program("pg_haul"), "restore", "--json", "-j3", "-d",
             self.name, archive, *options], env={**self.cluster.env(), **variables},
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, errors="replace")

    def restore(self, archive, *options, status=0, **variables):
        return finish(self.start(archive, *options, **variables), status)

    def contents(self):
        """pg_dump's script with each table's rows sorted, and the rows of materialized views."""
        script = self.cluster.run("pg_dump", "-E", "UTF8", dbname=self.name).stdout
        script = re.sub(r"^\\(un)?restrict \w{9,}$", "", script, flags=re.M)
        script = re.sub(r"(?<=FROM stdin;\n).*?^\\\.$",
                        lambda rows: "\n".join(sorted(rows[0].split("\n"))), script,
                        flags=re.S | re.M)
        views = self.sql("SELECT oid::regclass::text FROM pg_class"
                         " WHERE relkind = 'm' AND relispopulated ORDER BY 1")
        return script.split("\n"), [self.sql(f"TABLE {view} ORDER BY 1") for view, in views]

    def is_waiting(self, event):
        return self.sql("SELECT FROM pg_stat_activity WHERE datname = current_database()"
                        f" AND wait_event = '{event}'")


def finish(process, status=0):
    """Returns the line of figures for each table, by its name, and the messages."""
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr
    return {line["table"]: line for line in map(json.loads, stdout.splitlines())
            if "table" in line}, stderr


class Sample:
    """A database, its archive, and what pg_restore makes of that."""

    def __init__(self, cluster, folder, sql):
        self.database = Database(cluster, sql)
        self.archive = self.database.dump(folder)
        self.contents = Database(cluster).pg_restore(self.archive).contents()


def is_unfinished(target):
    return target.sql("SELECT FROM pg_namespace WHERE nspname = 'haul_restore'")
