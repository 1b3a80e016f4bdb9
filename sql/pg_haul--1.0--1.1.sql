\echo Use "ALTER EXTENSION pg_haul UPDATE" to load this file. \quit

CREATE FUNCTION haul.last_steps(
    OUT step text,
    OUT object text,
    OUT method text,
    OUT reason text,
    OUT rows bigint,
    OUT milliseconds double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'haul_last_steps'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 10;

COMMENT ON FUNCTION haul.last_steps() IS 'what each step of this connection''s last COPY did';
