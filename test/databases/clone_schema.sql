-- A database with one of each thing that a clone must take care over.
CREATE EXTENSION clone_config;
INSERT INTO config_parent VALUES (100, 'mine');
INSERT INTO config_child (parent) VALUES (100), (1);

CREATE SCHEMA "Odd ""one"".|*";
CREATE TABLE "Odd ""one"".|*"."a|b$ (é)" ("x, ""y""" int PRIMARY KEY, "select" text);
INSERT INTO "Odd ""one"".|*"."a|b$ (é)" VALUES (1, E'tab\t line\n \\. é'), (2, NULL), (3, '\N');

CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad', 'mad', 'calm', 'wild');
CREATE TYPE pair AS (n int, m mood);
CREATE DOMAIN positive AS numeric CHECK (VALUE > 0);
CREATE TYPE span AS RANGE (subtype = float8);

CREATE TABLE built_in (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, f float8, r real, n numeric,
    at timestamptz, d date, i interval, b bytea, j jsonb, a int[], u uuid, m mood, p positive,
    c char(5), price money, twice float8 GENERATED ALWAYS AS (f * 2) STORED, long text);
ALTER TABLE built_in DROP gone;
INSERT INTO built_in (f, r, n, at, d, i, b, j, a, u, m, p, c, price, long)
SELECT 1 / g::float8, g / 7.0, g / 3.0, '2020-01-02 03:04:05.678+05'::timestamptz + g * '7h'::interval,
       '2001-02-03'::date + g, make_interval(0, -g, 0, g, -g), int4send(g), jsonb_build_object('é', g),
       ARRAY[g, NULL], md5(g::text)::uuid, (enum_range(NULL::mood))[g % 6 + 1], g, 'ab', g,
       CASE WHEN g % 500 = 0 THEN (SELECT string_agg(md5(g || ' ' || k), '') FROM generate_series(1, 5000) k) END
  FROM generate_series(1, 2000) g;
INSERT INTO built_in (f, r, n, at) VALUES ('-0', 'NaN', 'NaN', 'infinity');
DELETE FROM built_in WHERE id % 10 = 3;
CREATE INDEX ON built_in (at DESC) WHERE f > 0;
CREATE INDEX ON built_in USING gin (j);
COMMENT ON TABLE built_in IS 'it''s here';
GRANT SELECT ON built_in TO PUBLIC;

CREATE TABLE with_oids (class regclass, type regtype, classes regclass[]);
INSERT INTO with_oids VALUES ('built_in', 'mood', '{built_in,with_oids}');
CREATE TABLE own_types (p pair, ms mood[], s span, f float8, d date, i interval, x xml);
INSERT INTO own_types VALUES ((1, 'ok'), '{sad,glad}', '[0.1,2)', 0.1::float8 + 0.2, '2001-02-03',
                              '-1 day -2 hours', NULL);

CREATE TABLE no_columns ();
INSERT INTO no_columns SELECT FROM generate_series(1, 3);
CREATE TABLE all_generated (g int GENERATED ALWAYS AS (7) STORED);
INSERT INTO all_generated DEFAULT VALUES;
CREATE TABLE empty (a int);
CREATE UNLOGGED TABLE unlogged AS SELECT 1 AS a;

CREATE TABLE parent (a int);
CREATE TABLE child (b int) INHERITS (parent);
ALTER TABLE parent ADD c int;
INSERT INTO parent VALUES (1, 3);
INSERT INTO child (a, b, c) VALUES (10, 20, 30);

CREATE TABLE ranged (k int PRIMARY KEY, v int REFERENCES "Odd ""one"".|*"."a|b$ (é)") PARTITION BY RANGE (k);
CREATE TABLE ranged_low PARTITION OF ranged FOR VALUES FROM (0) TO (50);
CREATE TABLE ranged_rest (v int, k int NOT NULL);
ALTER TABLE ranged ATTACH PARTITION ranged_rest DEFAULT;
INSERT INTO ranged SELECT g, g % 3 + 1 FROM generate_series(1, 100) g;

CREATE TABLE hen (id serial PRIMARY KEY, egg int, config int REFERENCES config_parent);
CREATE TABLE egg (id int PRIMARY KEY, hen int REFERENCES hen);
INSERT INTO hen (egg, config) VALUES (1, 100);
INSERT INTO egg VALUES (1, 1);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'fired'; END$$;
CREATE TRIGGER refuse BEFORE INSERT OR TRUNCATE ON egg EXECUTE FUNCTION refuse();
ALTER TABLE egg ENABLE ROW LEVEL SECURITY;
CREATE POLICY none ON egg USING (false);

CREATE SEQUENCE unused START 42;
CREATE VIEW moods AS SELECT m, count(*) FROM built_in GROUP BY m;
CREATE MATERIALIZED VIEW kept_moods AS TABLE moods;
CREATE MATERIALIZED VIEW kept_total AS SELECT sum(count) FROM kept_moods;
CREATE MATERIALIZED VIEW never_filled AS TABLE moods WITH NO DATA;
SELECT lo_from_bytea(5001, 'small'), lo_from_bytea(5002, convert_to(repeat('large', 9000), 'UTF8'));
COMMENT ON LARGE OBJECT 5001 IS 'a large object';
