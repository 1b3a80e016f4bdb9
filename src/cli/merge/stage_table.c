/*
 * stage_table.c: creates, widens and empties the stage's tables.
 *
 * Each table and index that a transaction creates stays locked until its end, even if dropped, and
 * the server has room for a few thousand locks.  So the tables are created once, and gain columns
 * as inputs bring them.
 */
#include "cli/merge/stage_table.h"

#include "cli/db/savepoint.h"

#include <inttypes.h>
#include <stdlib.h>

#define PLACE HAUL_STAGE_PLACE
#define ABSENT HAUL_STAGE_ABSENT
#define KEY_INDEX "pg_haul_stage_key"

/* Fewer rows than this are not worth an ANALYZE each time. */
#define FEW_ROWS 1000

typedef enum staging
{
    NOT_STAGED,
    AS_DOMAIN, /* so that COPY checks the values, and names the line */
    AS_BASE_TYPE
} staging;

struct haul_stage_table
{
    const haul_load *load;
    const haul_table *table;
    PGconn *connection;
    staging *columns;
    size_t width; /* 0 until the tables exist */
    bool has_absent, has_key_index, is_indexed;
    uint64_t surveys;

    /* Since it was last empty.  A run is rows that were admitted with the same columns. */
    haul_buffer run_places; /* where each begins, separated by commas */
    haul_buffer run_masks;  /* likewise, with a '1' for each column that it lacks */
    size_t runs;
    bool is_sparse;
};

haul_stage_table *
haul_stage_table_create(const haul_load *load)
{
    haul_stage_table *self = haul_alloc(1, sizeof(*self));

    self->load = load;
    self->table = &load->destination.table;
    self->connection = load->connection;
    self->columns = haul_alloc(self->table->count, sizeof(staging));
    return self;
}

void
haul_stage_table_free(haul_stage_table *self)
{
    haul_buffer_free(&self->run_places);
    haul_buffer_free(&self->run_masks);
    free(self->columns);
    free(self);
}

/* ---- Columns ---- */

static void
grow(haul_stage_table *self)
{
    if (++self->width > HAUL_STAGE_MOST_COLUMNS)
        haul_die(HAUL_EXIT_REFUSED,
                 "the input has too many columns to be merged into %s\n"
                 "detail: The limit is %d, less one for --rejects, and one for JSON Lines or files "
                 "with differing columns.\nhint: Choose fewer with --columns.",
                 self->load->destination.relation.label, HAUL_STAGE_MOST_COLUMNS - 1);
}

/* A column whose type cannot be named cannot be added later, so the table has it from the start. */
static void
create_tables(haul_stage_table *self, const bool *columns)
{
    haul_buffer list = {0};

    haul_putf(&list, "NULL::bigint AS " PLACE);
    grow(self);
    if (self->load->request.rejects != NULL)
    {
        haul_putf(&list, ", NULL::pg_catalog.bytea AS " HAUL_STAGE_SAVED);
        grow(self);
    }
    for (size_t i = 0; i < self->table->count; i++)
        if (columns[i] || (self->table->attributes[i].hides_type &&
                           self->table->count <= HAUL_STAGE_SURE_COLUMNS))
        {
            haul_putf(&list, ", %s", self->table->attributes[i].sql_name);
            self->columns[i] = self->table->attributes[i].casts_to_base ? AS_DOMAIN : AS_BASE_TYPE;
            grow(self);
        }
    haul_run(self->connection,
             "CREATE TEMP TABLE " HAUL_STAGE_TABLE " ON COMMIT DROP AS SELECT %s FROM %s"
             " WITH NO DATA;"
             " CREATE TEMP TABLE " HAUL_SPARE_TABLE " (loser bigint, winner bigint) ON COMMIT DROP",
             list.data, self->load->destination.own_rows);
    haul_buffer_free(&list);
}

/* A domain may refuse the NULL that stands for a missing value, so such a column sheds it. */
static void
alter_table(haul_stage_table *self, const bool *columns, bool sparse)
{
    haul_buffer changes = {0};

    for (size_t i = 0; i < self->table->count; i++)
    {
        const haul_attribute *attribute = &self->table->attributes[i];

        if (self->columns[i] == NOT_STAGED && columns[i])
        {
            haul_putf(&changes, ", ADD %s %s", attribute->sql_name, attribute->base_name);
            grow(self);
        }
        else if (self->columns[i] == AS_DOMAIN && (sparse || !columns[i]))
            haul_putf(&changes, ", ALTER %s TYPE %s", attribute->sql_name, attribute->base_name);
        else
            continue;
        self->columns[i] = AS_BASE_TYPE;
    }
    if (!self->has_absent && (sparse || self->runs > 1))
    {
        haul_putf(&changes, ", ADD " ABSENT " pg_catalog.text");
        grow(self);
        self->has_absent = true;
    }
    if (changes.length > 0)
        haul_run(self->connection, "ALTER TABLE " HAUL_STAGE_TABLE "%s", changes.data + 1);
    haul_buffer_free(&changes);
}

static bool
continues_last_run(const haul_stage_table *self, const bool *columns)
{
    const char *mask = self->run_masks.data + self->run_masks.length - self->table->count;

    for (size_t i = 0; i < self->table->count; i++)
        if (columns[i] != (mask[i] == '0'))
            return false;
    return true;
}

bool
haul_stage_table_is_alike(const haul_stage_table *self, const bool *columns)
{
    return self->runs == 0 || (self->runs == 1 && continues_last_run(self, columns));
}

void
haul_stage_table_admit(haul_stage_table *self, const bool *columns, bool sparse, int64_t place)
{
    if (self->runs == 0 || !continues_last_run(self, columns))
    {
        const char *comma = self->runs > 0 ? "," : "";

        /* After a commit, the first rows come from parcels that were made before it. */
        haul_putf(&self->run_places, "%s%" PRId64, comma, self->runs++ > 0 ? place : 0);
        haul_putf(&self->run_masks, "%s", comma);
        for (size_t i = 0; i < self->table->count; i++)
            haul_put(&self->run_masks, columns[i] ? "0" : "1", 1);
    }
    self->is_sparse |= sparse;
    if (self->width == 0)
        create_tables(self, columns);
    alter_table(self, columns, sparse);
}

/* ---- Rows ---- */

/* What a row lacks, as bits: the columns that it lacks itself, and those of a mask. */
#define LACKS_SQL(mask)                                                                            \
    "coalesce(pg_catalog.replace(" ABSENT ", '-', '0')::pg_catalog.varbit | " mask ", " mask ")"

/* Adds the columns that each row's input lacks to those that the row says it lacks. */
static void
mark_runs(const haul_stage_table *self)
{
    PQclear(
        haul_query(self->connection,
                   "UPDATE " HAUL_STAGE_TABLE " SET " ABSENT " = " LACKS_SQL(
                       "pg_haul_mask") " FROM pg_catalog.unnest(pg_catalog.string_to_array($2, ',')"
                                       "   ::pg_catalog.varbit[]) WITH ORDINALITY r (pg_haul_mask, "
                                       "pg_haul_run)"
                                       " WHERE pg_haul_run = pg_catalog.width_bucket(" PLACE
                                       ", (SELECT pg_catalog.string_to_array($1, ',')::bigint[]))",
                   2, self->run_places.data, self->run_masks.data));
}

static void
find_columns(const haul_stage_table *self, bool *given, bool *lacking)
{
    PGresult *masks = NULL;
    char *mask = haul_string("%.*s", (int) self->table->count, self->run_masks.data);
    const char *all_lack = mask;
    const char *some_lack = mask;

    if (self->runs > 1)
    {
        mark_runs(self);
        memset(mask, '0', self->table->count);
    }
    if (self->runs > 1 || self->is_sparse)
    {
        masks = haul_query(self->connection,
                           "SELECT pg_catalog.bit_and(lacks), pg_catalog.bit_or(lacks)"
                           " FROM (SELECT DISTINCT " ABSENT " FROM " HAUL_STAGE_TABLE ") s,"
                           " LATERAL (SELECT " LACKS_SQL("$1::pg_catalog.varbit") ") m (lacks)",
                           1, mask);
        all_lack = PQgetvalue(masks, 0, 0);
        some_lack = PQgetvalue(masks, 0, 1);
    }
    for (size_t i = 0; i < self->table->count; i++)
    {
        given[i] = all_lack[i] == '0';
        lacking[i] = given[i] && some_lack[i] == '1';
    }
    PQclear(masks);
    free(mask);
}

void
haul_stage_table_survey(haul_stage_table *self, uint64_t rows, bool *given, bool *lacking)
{
    /* The planner needs little but the stage's size.  This is bulk work, like an index build. */
    if (self->surveys++ == 0)
        haul_run(self->connection,
                 "SET LOCAL default_statistics_target = 5; SET LOCAL jit = off;"
                 " SELECT pg_catalog.set_config('work_mem',"
                 "   pg_catalog.max(setting::int)::pg_catalog.text, true)"
                 " FROM pg_catalog.pg_settings WHERE name IN ('work_mem', 'maintenance_work_mem')");
    memset(given, 0, self->table->count);
    memset(lacking, 0, self->table->count);
    if (rows > 0)
        find_columns(self, given, lacking);
    if (self->surveys == 1 || rows >= FEW_ROWS)
        haul_run(self->connection, "ANALYZE " HAUL_STAGE_TABLE);
}

/* Building an index is the quickest way to tell, and lets the join go without hashing. */
static bool
keys_are_unique(haul_stage_table *self, const haul_key *key)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "CREATE UNIQUE INDEX " KEY_INDEX " ON " HAUL_STAGE_TABLE);
    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
        haul_putf(&sql, "%s%s%s %s", part > key->parts ? ", " : " (", part->sql_name, part->collate,
                  part->operator_class);
    haul_putf(&sql, ")%s", key->nulls_match ? " NULLS NOT DISTINCT" : "");
    self->has_key_index = haul_savepoint_try(self->connection, sql.data);
    haul_buffer_free(&sql);
    return self->has_key_index;
}

/* In the order of key and place, a row loses if the one after it has the same key. */
uint64_t
haul_stage_table_deduplicate(haul_stage_table *self, const haul_key *key, bool last_wins)
{
    haul_buffer same = {0};
    haul_buffer order = {0};
    uint64_t losers;

    if (self->surveys == 1 && keys_are_unique(self, key))
        return 0;
    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
    {
        char *value = haul_string("%s%s%s", part->sql_name, part->cast, part->collate);
        char *next = haul_string("pg_catalog.lead(%s) OVER w", value);

        haul_putf(&same, " AND ");
        haul_key_put_equal(&same, part, value, next);
        haul_putf(&order, "%s%s%s, ", value, *part->less != '\0' ? " USING " : "", part->less);
        free(next);
        free(value);
    }
    losers =
        haul_run(self->connection,
                 "WITH ranked AS (SELECT " PLACE ", pg_catalog.lead(" PLACE ") OVER w AS winner,"
                 "     pg_catalog.lead(true) OVER w %s AS loses"
                 "   FROM " HAUL_STAGE_TABLE " WINDOW w AS (ORDER BY %s " PLACE " %s)),"
                 " losers AS (INSERT INTO " HAUL_SPARE_TABLE " SELECT " PLACE ", winner"
                 "   FROM ranked WHERE loses RETURNING loser)"
                 " UPDATE " HAUL_STAGE_TABLE " SET " PLACE " = ~" PLACE " FROM losers WHERE " PLACE
                 " = losers.loser",
                 same.data, order.data, last_wins ? "ASC" : "DESC");
    if (losers >= FEW_ROWS)
        haul_run(self->connection, "ANALYZE " HAUL_STAGE_TABLE ", " HAUL_SPARE_TABLE);
    haul_buffer_free(&same);
    haul_buffer_free(&order);
    return losers;
}

void
haul_stage_table_index(haul_stage_table *self)
{
    if (self->is_indexed)
        return;
    self->is_indexed = true;
    haul_run(self->connection, "CREATE INDEX ON " HAUL_STAGE_TABLE " (" PLACE ");"
                               " CREATE INDEX ON " HAUL_SPARE_TABLE " (winner)");
}

/* A table of this same transaction is truncated in place, which takes no further lock. */
void
haul_stage_table_empty(haul_stage_table *self)
{
    haul_run(self->connection, "%sTRUNCATE " HAUL_STAGE_TABLE ", " HAUL_SPARE_TABLE,
             self->has_key_index ? "DROP INDEX pg_temp." KEY_INDEX "; " : "");
    self->has_key_index = self->is_sparse = false;
    self->runs = self->run_places.length = self->run_masks.length = 0;
}
