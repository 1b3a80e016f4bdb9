\echo Use "CREATE EXTENSION pg_haul" to load this file. \quit

-- Created here rather than named in the control file, so that it is dropped with the extension,
-- and so that a schema of this name which somebody else owns is never adopted.
CREATE SCHEMA haul;
GRANT USAGE ON SCHEMA haul TO PUBLIC;

CREATE FUNCTION haul.last_copy(
    OUT path text,
    OUT reason text,
    OUT rows bigint,
    OUT deferred_rows bigint,
    OUT deferred_values bigint,
    OUT threads integer,
    OUT kernel text)
RETURNS record
AS 'MODULE_PATHNAME', 'haul_last_copy'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION haul.last_copy() IS 'how this connection''s last COPY ran';

CREATE FUNCTION haul.blackhole_handler(internal)
RETURNS table_am_handler
AS 'MODULE_PATHNAME', 'haul_blackhole_handler'
LANGUAGE C STRICT;

CREATE ACCESS METHOD haul_blackhole TYPE TABLE HANDLER haul.blackhole_handler;

COMMENT ON ACCESS METHOD haul_blackhole IS 'accepts rows and discards them';

CREATE FUNCTION haul.stats(
    OUT path text,
    OUT reason text,
    OUT statements bigint,
    OUT rows bigint,
    OUT bytes bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'haul_stats'
LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW haul.stats AS SELECT * FROM haul.stats();
GRANT SELECT ON haul.stats TO PUBLIC;

COMMENT ON VIEW haul.stats IS 'the cluster''s COPY statements since the server started, by path';

CREATE FUNCTION haul.list_formats(
    OUT name text,
    OUT builtin boolean,
    OUT reads boolean,
    OUT writes boolean,
    OUT read_options text[],
    OUT write_options text[],
    OUT description text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'haul_list_formats'
LANGUAGE C VOLATILE PARALLEL SAFE ROWS 10;

CREATE VIEW haul.formats AS SELECT * FROM haul.list_formats();
GRANT SELECT ON haul.formats TO PUBLIC;

COMMENT ON VIEW haul.formats IS 'the formats that COPY can use on this server';
