/*
 * rebuild_catalog.c: what --rebuild-indexes drops, what prevents that, and how it is made again.
 *
 * Definitions come from pg_get_indexdef() and pg_get_constraintdef(), and further statements add
 * what those leave out.  The fingerprint is independent of them: it takes whole rows of the
 * catalogs, less the columns that must change.  A property that the steps overlook, or that a later
 * major adds, therefore leads to a refusal and not to a loss.
 */
#include "cli/db/rebuild_catalog.h"

/* clang-format off */

/* ---- The tables ---- */

const char haul_rebuild_tables_sql[] =
    "WITH RECURSIVE tree (oid) AS ("
    "   SELECT CASE WHEN $2::bool AND (EXISTS (SELECT FROM pg_index"
    "         JOIN pg_inherits ON inhrelid = indexrelid WHERE indrelid = given)"
    "       OR EXISTS (SELECT FROM pg_constraint k JOIN pg_constraint p ON p.oid = k.conparentid"
    "         WHERE k.conrelid = given AND p.conrelid <> given))"
    "     THEN pg_partition_root(given)::oid ELSE given END FROM unnest($1::oid[]) AS given"
    "   UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid"
    "     JOIN pg_class c ON c.oid = inhrelid WHERE relispartition)"
    " SELECT array_agg(oid ORDER BY oid),"
    "   string_agg(format('LOCK ONLY %s IN ACCESS EXCLUSIVE MODE', oid::regclass), ';'"
    "     ORDER BY relispartition, oid)"
    " FROM tree JOIN pg_class USING (oid)";

const char haul_rebuild_used_tables_sql[] =
    "SELECT oid::regclass, row_security_active(oid) FROM unnest($1::oid[]) AS oid"
    " WHERE pg_relation_size(oid) > 0";

/* ---- The objects ---- */

/*
 * A WITH clause for the objects, each partition's included:
 *
 *     tables         the rows of pg_class for $1
 *     indexes        their indexes, each with the OID of its constraint, if it has one, as `key`
 *     foreign_keys   those from and to the tables, each with the OID of the one that the user
 *                    declared as `root`; the server derives the others for partitions
 *     constraints    the rows of pg_constraint for both
 *
 * An index that CREATE INDEX CONCURRENTLY has left invalid stays, since no statement makes one.
 */
#define OBJECTS_SQL                                                                                \
    "WITH RECURSIVE tables AS (SELECT * FROM pg_class WHERE oid = ANY ($1::oid[])),"               \
    " indexes AS (SELECT i.*, c.*, indexrelid::regclass AS name, indrelid::regclass AS on_table,"  \
    "     root, inhparent::regclass AS parent, k.oid AS key"                                       \
    "   FROM pg_index i JOIN pg_class c ON c.oid = indexrelid"                                     \
    "     LEFT JOIN pg_inherits ON inhrelid = indexrelid"                                          \
    "     LEFT JOIN pg_constraint k"                                                               \
    "       ON (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f',"                  \
    "     coalesce(pg_partition_root(indexrelid), indexrelid::regclass) AS root"                   \
    "   WHERE indrelid = ANY ($1) AND root::text <> ALL ($2::text[])"                              \
    "     AND (indisvalid OR relkind = 'I' OR relispartition)"                                     \
    "     AND NOT ($3::bool AND (indisunique OR indisexclusion"                                    \
    "       OR indexprs IS NOT NULL OR indpred IS NOT NULL))),"                                    \
    " foreign_keys AS (SELECT *, oid AS root FROM pg_constraint"                                   \
    "     WHERE contype = 'f' AND conparentid = 0 AND NOT $3"                                      \
    "       AND (conrelid = ANY ($1) OR confrelid = ANY ($1))"                                     \
    "   UNION ALL SELECT k.*, root FROM foreign_keys p"                                            \
    "     JOIN pg_constraint k ON k.conparentid = p.oid),"                                         \
    " constraints AS (SELECT * FROM pg_constraint"                                                 \
    "   WHERE oid IN (SELECT key FROM indexes UNION ALL SELECT oid FROM foreign_keys))"

/* The start of an ALTER TABLE that reaches a table's partitions, but no child by inheritance. */
#define ALTER_TABLE_SQL(oid_sql)                                                                   \
    "(SELECT format('ALTER TABLE %s%s', CASE relkind WHEN 'r' THEN 'ONLY ' END, t.oid::regclass)"  \
    " FROM pg_class t WHERE t.oid = " oid_sql ")"

/*
 * The server checks a new foreign key with a query that is subject to the owner's forced row
 * security, and so could miss an orphan; compare RI_Initial_Check().  For a role that is not the
 * owner it checks row by row, which is safe.
 */
const char haul_rebuild_obstacle_sql[] = OBJECTS_SQL ","
    " objects (class, oid) AS (SELECT 'pg_class'::regclass, oid FROM indexes"
    "   UNION ALL SELECT 'pg_constraint'::regclass, oid FROM constraints),"
    " obstacles (rank, clause) AS ("
    " SELECT 1, format('%s is not a plain or partitioned table', oid::regclass)"
    "   FROM tables WHERE relkind NOT IN ('r', 'p')"
    " UNION ALL SELECT 2, format('the role does not own %s', oid::regclass)"
    "   FROM tables WHERE NOT pg_has_role(relowner, 'USAGE')"
    " UNION ALL SELECT 3, format('the role does not own %s, which has the foreign key %I',"
    "     conrelid::regclass, conname) FROM foreign_keys JOIN pg_class c ON c.oid = conrelid"
    "   WHERE NOT pg_has_role(relowner, 'USAGE')"
    " UNION ALL SELECT 4, format('the role lacks the REFERENCES privilege on %s',"
    "     confrelid::regclass) FROM foreign_keys, unnest(confkey) AS number"
    "   WHERE oid = root AND NOT has_column_privilege(confrelid, number, 'REFERENCES')"
    " UNION ALL SELECT 5, format('%s is part of the index %s', name, root)"
    "   FROM indexes WHERE root NOT IN (SELECT name FROM indexes)"
    " UNION ALL SELECT 5, format('%s inherits the foreign key %I', conrelid::regclass, conname)"
    "   FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY ($1) AND NOT $3"
    "     AND oid NOT IN (SELECT oid FROM foreign_keys)"
    " UNION ALL SELECT 6, format('%s depends on %s', coalesce("
    "       (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite r"
    "         WHERE (r.tableoid, r.oid) = (classid, objid) AND ev_type = '1'),"
    "       pg_describe_object(classid, objid, objsubid)), pg_describe_object(class, oid, 0))"
    "   FROM objects JOIN pg_depend ON (refclassid, refobjid) = (class, oid)"
    "   WHERE (classid, objid) NOT IN (TABLE objects)"
    "     AND NOT (classid = 'pg_trigger'::regclass AND deptype = 'i')"
    " UNION ALL SELECT 7, format('row security on %s would hide rows from the check of the"
    " foreign key %I', c.oid::regclass, conname)"
    "   FROM foreign_keys, unnest(ARRAY[conrelid, confrelid]) AS side"
    "     JOIN pg_class c ON c.oid = side"
    "   WHERE row_security_active(c.oid) AND pg_has_role(relowner, 'USAGE')"
    " UNION ALL SELECT 8, format('a trigger could write to %s while its foreign key %I, which is"
    " NOT VALID, is gone', conrelid::regclass, conname) FROM foreign_keys"
    "   WHERE conrelid <> ALL ($1) AND pg_get_constraintdef(oid) LIKE '% NOT VALID'"
    "     AND EXISTS (SELECT FROM pg_trigger"
    "       WHERE tgrelid = ANY ($1) AND NOT tgisinternal AND tgtype & 4 <> 0)"
    " UNION ALL SELECT 9, format('the role may not restore the disabled or replica triggers of"
    " the constraint %I on %s', conname, conrelid::regclass)"
    "   FROM constraints k JOIN pg_trigger ON tgconstraint = k.oid"
    "   WHERE tgenabled <> 'O' AND NOT current_setting('is_superuser')::bool"
    " UNION ALL SELECT 10, format('the event trigger %I would fire', evtname) FROM pg_event_trigger"
    "   WHERE EXISTS (TABLE objects) AND evtevent NOT IN ('login', 'table_rewrite')"
    "     AND (evttags && '{ALTER TABLE, CREATE INDEX, ALTER INDEX, DROP INDEX, COMMENT}')"
    "       IS NOT FALSE"
    "     AND evtenabled::text IN ('A', CASE current_setting('session_replication_role')"
    "       WHEN 'replica' THEN 'R' ELSE 'O' END)"
    "     AND current_setting('event_triggers', true) IS DISTINCT FROM 'off')"
    " SELECT clause FROM obstacles ORDER BY rank, clause LIMIT 1";

/*
 * Nothing checks a row that a function, such as a column's default, has written to another table
 * while that table's NOT VALID key was gone.  Whatever writes to a table leaves it locked.
 */
const char haul_rebuild_late_obstacle_sql[] = OBJECTS_SQL
    " SELECT format('the load has written to %s while its foreign key %I, which is NOT VALID,"
    " was gone', conrelid::regclass, conname) FROM foreign_keys"
    " WHERE conrelid <> ALL ($1) AND pg_get_constraintdef(oid) LIKE '% NOT VALID'"
    "   AND EXISTS (SELECT FROM pg_locks"
    "     WHERE (pid, relation, mode) = (pg_backend_pid(), conrelid, 'RowExclusiveLock')) LIMIT 1";

/* One index alone gains little, since rows often come in the order of their primary key. */
const char haul_rebuild_outlook_sql[] = OBJECTS_SQL
    " SELECT (SELECT string_agg(DISTINCT side::regclass::text, ', ')"
    "     FROM foreign_keys, unnest(ARRAY[conrelid, confrelid]) AS side"
    "     WHERE oid = root AND side <> ALL ($1)),"
    "   EXISTS (SELECT FROM foreign_keys WHERE conrelid = ANY ($1))"
    "     OR EXISTS (SELECT FROM indexes GROUP BY indrelid HAVING count(*) > 1)";

const char haul_rebuild_drop_sql[] = OBJECTS_SQL
    " SELECT string_agg(statement, ';' ORDER BY rank, oid) FROM ("
    "   SELECT CASE contype WHEN 'f' THEN 1 ELSE 2 END, oid,"
    "       format('%s DROP CONSTRAINT %I', " ALTER_TABLE_SQL("conrelid") ", conname)"
    "     FROM constraints WHERE conparentid = 0"
    "       AND (contype = 'f' OR conindid IN (SELECT root FROM indexes))"
    "   UNION ALL SELECT 2, oid, format('DROP INDEX %s', name)"
    "     FROM indexes WHERE name = root AND key IS NULL) AS drops (rank, oid, statement)";

/* ---- Making them again ---- */

/*
 * The definition of the constraint k on a row of `indexes`.  pg_get_constraintdef() leaves out the
 * storage parameters of a primary key or a unique constraint, whose place is before DEFERRABLE.
 */
#define KEY_DEFINITION_SQL                                                                         \
    "CASE WHEN contype = 'x' OR reloptions IS NULL THEN pg_get_constraintdef(key) ELSE"            \
    "   concat(regexp_replace(pg_get_constraintdef(key), ' DEFERRABLE( INITIALLY DEFERRED)?$',"    \
    "       ''), (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value),"    \
    "       ', ') || ')' FROM pg_options_to_table(reloptions)),"                                   \
    "     CASE WHEN condeferrable THEN ' DEFERRABLE' END,"                                         \
    "     CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END) END"

/*
 * Each partition's index is made by itself and then attached, which keeps its name and options.
 * Objects are made in the order of their OIDs, in which the server also checks them.  But a new
 * foreign key takes the first index that suits it, so the indexes that foreign keys use come first.
 */
#define INDEX_STEPS_SQL                                                                            \
    " SELECT CASE WHEN i.oid IN (SELECT conindid FROM foreign_keys) THEN 1 ELSE 2 END, i.oid, 0,"  \
    "     0, format('SET LOCAL default_tablespace = %L; ', coalesce(spcname, '')) ||"              \
    "     CASE WHEN key IS NULL THEN pg_get_indexdef(i.oid) ELSE"                                  \
    "       format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s', on_table, conname,"                 \
    "         " KEY_DEFINITION_SQL ") END"                                                         \
    "   FROM indexes i LEFT JOIN pg_constraint k ON k.oid = key"                                   \
    "     LEFT JOIN pg_tablespace s ON s.oid = reltablespace"                                      \
    " UNION ALL SELECT 3, 0, 0, 2, jsonb_agg(jsonb_build_object("                                  \
    "     'index', name, 'number', attnum, 'name', attname))::text"                                \
    "   FROM indexes JOIN pg_attribute ON attrelid = oid HAVING count(*) > 0"                      \
    " UNION ALL SELECT 4, oid, attnum, 0,"                                                         \
    "     format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s', name, attnum, attstattarget)" \
    "   FROM indexes JOIN pg_attribute ON attrelid = oid WHERE attstattarget >= 0"                 \
    " UNION ALL SELECT 4, i.oid, 0, 0,"                                                            \
    "     format('ALTER INDEX %s DEPENDS ON EXTENSION %I', name, extname)"                         \
    "   FROM indexes i JOIN pg_depend ON (classid, objid) = ('pg_class'::regclass, i.oid)"         \
    "     JOIN pg_extension e ON e.oid = refobjid WHERE deptype = 'x'"                             \
    " UNION ALL SELECT 5, oid, 0, 0, format('ALTER INDEX %s ATTACH PARTITION %s', parent, name)"   \
    "   FROM indexes WHERE parent IS NOT NULL"                                                     \
    " UNION ALL SELECT 6, oid, 0, 0,"                                                              \
    "     format('ALTER TABLE ONLY %s CLUSTER ON %I', on_table, relname)"                          \
    "   FROM indexes WHERE indisclustered"                                                         \
    " UNION ALL SELECT 6, oid, 1, 0,"                                                              \
    "     format('ALTER TABLE ONLY %s REPLICA IDENTITY USING INDEX %I', on_table, relname)"        \
    "   FROM indexes WHERE indisreplident"                                                         \
    " UNION ALL SELECT 6, oid, 2, 0, format('COMMENT ON INDEX %s IS %L', name, comment)"           \
    "   FROM indexes, obj_description(oid, 'pg_class') AS comment WHERE comment IS NOT NULL"

/*
 * A statement that chooses the join by which the server checks the foreign key k.  The new rows
 * have no statistics yet, and without them the planner shuns a hash join, although a sort is
 * slower and a nested loop much slower.  A hash join reads all of the referenced table, though, so
 * the choice is left open if that table is far the larger, or if there are partitions.
 */
#define JOIN_CHOICE_SQL                                                                            \
    "format('SELECT set_config(name, (%L OR pg_relation_size(%s) * 10 < pg_relation_size(%s))"     \
    "::text, true) FROM unnest(ARRAY[''enable_nestloop'', ''enable_mergejoin'']) AS name;',"       \
    " k.oid IN (SELECT conparentid FROM foreign_keys), conrelid, confrelid)"

/*
 * A key that is NOT VALID must still hold for new rows, and all the rows of the tables are new.  So
 * such a key is first added as a valid one, which is undone.
 */
#define FOREIGN_KEY_STEPS_SQL                                                                      \
    " SELECT 7, k.oid, 0, 1, concat(" JOIN_CHOICE_SQL ","                                          \
    "     CASE WHEN conrelid = ANY ($1) AND add LIKE '% NOT VALID'"                                \
    "     THEN format('SAVEPOINT pg_haul_check; %s; ROLLBACK TO pg_haul_check;"                    \
    " RELEASE pg_haul_check; ', regexp_replace(add, ' NOT VALID$', '')) END, add)"                 \
    "   FROM foreign_keys k, format('%s ADD CONSTRAINT %I %s', " ALTER_TABLE_SQL("conrelid") ","   \
    "     conname, pg_get_constraintdef(k.oid)) AS add WHERE k.oid = root"                         \
    " UNION ALL SELECT 7, root, 1, 3, jsonb_agg(jsonb_build_object('is_root', oid = root,"         \
    "     'child', conrelid, 'parent', confrelid, 'name', conname, 'is_valid', convalidated))"     \
    "     ::text FROM foreign_keys GROUP BY root HAVING count(*) > 1"                              \
    " UNION ALL SELECT 8, oid, 0, 1,"                                                              \
    "     format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass, comment)"    \
    "   FROM constraints, obj_description(oid, 'pg_constraint') AS comment"                        \
    "   WHERE comment IS NOT NULL"                                                                 \
    " UNION ALL SELECT 9, 0, 0, 4, jsonb_agg(jsonb_build_object('child', conrelid,"                \
    "     'name', conname, 'on_table', tgrelid, 'function', tgfoid, 'state', tgenabled))::text"    \
    "   FROM constraints k JOIN pg_trigger ON tgconstraint = k.oid"                                \
    "   WHERE tgenabled <> 'O' HAVING count(*) > 0"

/* A step's first three numbers give its place, and the fourth is its haul_rebuild_step. */
const char haul_rebuild_steps_sql[] = OBJECTS_SQL
    " SELECT kind, text FROM (" INDEX_STEPS_SQL " UNION ALL" FOREIGN_KEY_STEPS_SQL ")"
    "   AS steps (stage, object, part, kind, text) ORDER BY stage, object, part";

/* Names may have to change places, so each renaming goes by way of a name that is not in use. */
const char *const haul_rebuild_repair_sql[] = {
    /* An index's columns keep the names that the table's had when the index was made. */
    [HAUL_REBUILD_COLUMN_NAMES] =
    "SELECT string_agg(format('ALTER TABLE %s RENAME COLUMN %I TO %I', index, names[pass],"
    "     names[pass + 1]), ';' ORDER BY pass)"
    " FROM jsonb_to_recordset($1) AS old (index regclass, number int, name name)"
    "   JOIN pg_attribute ON (attrelid, attnum) = (index, number), generate_series(1, 2) AS pass,"
    "   LATERAL (SELECT ARRAY[attname::text, 'pg_haul_' || number, name::text]) AS way (names)"
    " WHERE attname <> name",

    /* The keys that the server derives for partitions are told apart by their two tables. */
    [HAUL_REBUILD_PARTITION_KEYS] =
    "WITH RECURSIVE old AS (SELECT * FROM jsonb_to_recordset($1)"
    "     AS (is_root bool, child oid, parent oid, name name, is_valid bool)),"
    " new AS (SELECT k.* FROM old JOIN pg_constraint k"
    "     ON (conrelid, conname) = (child, name) WHERE is_root"
    "   UNION ALL SELECT k.* FROM new JOIN pg_constraint k ON k.conparentid = new.oid)"
    " SELECT string_agg(format('ALTER TABLE %s %s', child::regclass, action), ';' ORDER BY pass)"
    " FROM old JOIN new ON (conrelid, confrelid) = (child, parent), LATERAL (VALUES"
    "   (1, conname <> name, format('RENAME CONSTRAINT %I TO pg_haul_%s', conname, oid)),"
    "   (2, conname <> name, format('RENAME CONSTRAINT pg_haul_%s TO %I', oid, name)),"
    "   (3, is_valid AND NOT convalidated, format('VALIDATE CONSTRAINT %I', name)))"
    "   AS repairs (pass, is_needed, action) WHERE is_needed",

    /* A constraint's triggers have their OIDs in their names, and are told apart by function. */
    [HAUL_REBUILD_TRIGGERS] =
    "SELECT string_agg(format('ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass, CASE state"
    "     WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END,"
    "     tgname), ';')"
    " FROM jsonb_to_recordset($1)"
    "     AS old (child oid, name name, on_table oid, function oid, state text)"
    "   JOIN pg_constraint k ON (conrelid, conname) = (child, name)"
    "   JOIN pg_trigger ON (tgconstraint, tgrelid, tgfoid) = (k.oid, on_table, function)",
};

/* ---- The fingerprint ---- */

/* The comment on an object, and what the object depends on besides its own table and parent. */
#define ANNOTATIONS_SQL(catalog, oid_sql)                                                          \
    "'comment', obj_description(" oid_sql ", '" catalog "'), 'dependencies',"                      \
    " ARRAY(SELECT DISTINCT pg_describe_object(refclassid, refobjid, refobjsubid) FROM pg_depend"  \
    "   WHERE (classid, objid) = ('" catalog "'::regclass, " oid_sql ")"                           \
    "     AND deptype IN ('n', 'x', 'e') ORDER BY 1)"

/*
 * Adds `facts` to OBJECTS_SQL: each object's label, its properties, and for an index with
 * expressions the index at the top of its partitions.  Besides OIDs and statistics, this leaves out
 * what depends only on an object's history, and does not survive pg_dump either: connoinherit of a
 * key, which tells whether a partition's was attached, and the storage of an index's columns.
 */
#define FACTS_SQL                                                                                  \
    OBJECTS_SQL ", facts (label, properties, root) AS ("                                           \
    " SELECT format('index %s', name), to_jsonb(i) - '{oid, indexrelid, key, relfilenode,"         \
    "       relpages, reltuples, relallvisible, relallfrozen, relhassubclass, indcheckxmin,"       \
    "       indexprs, indpred}'::text[] || jsonb_build_object("                                    \
    "     'definition', pg_get_indexdef(oid), " ANNOTATIONS_SQL("pg_class", "i.oid") ","           \
    "     'columns', ARRAY(SELECT to_jsonb(a) - '{attrelid, attstorage, attcompression}'::text[]"  \
    "       FROM pg_attribute a WHERE attrelid = i.oid ORDER BY attnum)),"                         \
    "     CASE WHEN indexprs IS NOT NULL OR indpred IS NOT NULL THEN root::text END"               \
    "   FROM indexes i"                                                                            \
    " UNION ALL SELECT format('constraint %I on %s', conname, conrelid::regclass),"                \
    "     to_jsonb(k) - '{oid, conindid, conparentid, connoinherit}'::text[] ||"                   \
    "     jsonb_build_object('index', conindid::regclass,"                                         \
    "       'parent', (SELECT (p.conrelid, p.conname) FROM pg_constraint p"                        \
    "         WHERE p.oid = k.conparentid), " ANNOTATIONS_SQL("pg_constraint", "k.oid") ","        \
    "       'triggers', ARRAY(SELECT to_jsonb(t) -"                                                \
    "           '{oid, tgparentid, tgconstraint, tgconstrindid}'::text[] || jsonb_build_object("   \
    "           'tgname', rtrim(tgname, '0123456789'), " ANNOTATIONS_SQL("pg_trigger", "t.oid") ")"\
    "         FROM pg_trigger t WHERE tgconstraint = k.oid ORDER BY tgrelid, tgfoid)), NULL"       \
    "   FROM constraints k"                                                                        \
    " UNION ALL SELECT format('table %s', oid::regclass), jsonb_build_object("                     \
    "     'replica identity', relreplident, 'NOT NULL columns', ARRAY(SELECT attnum"               \
    "       FROM pg_attribute WHERE attrelid = oid AND attnotnull ORDER BY attnum)), NULL"         \
    "   FROM tables)"

const char haul_rebuild_fingerprint_sql[] = FACTS_SQL
    " SELECT jsonb_object_agg(label, properties) FROM facts";

const char haul_rebuild_difference_sql[] = FACTS_SQL
    " SELECT min(concat(label, (SELECT format(' (%s)', string_agg(key, ', ')) FROM jsonb_each(old)"
    "     WHERE value <> properties -> key HAVING count(*) > 0))),"
    "   nullif($2 || array_agg(root) FILTER (WHERE root IS NOT NULL"
    "     AND old -> 'definition' <> properties -> 'definition'), $2)"
    " FROM facts FULL JOIN jsonb_each($4) AS before (label, old) USING (label)"
    " WHERE properties IS DISTINCT FROM old";

/* clang-format on */
