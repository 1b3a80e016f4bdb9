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

#define KEY_INDEX "pg_haul_stage_key"

/* Fewer rows than this are not worth an ANALYZE each time. */
#define FEW_ROWS 1000

/* Whether the stage has a column of the table, and with which type. */
typedef enum column_state
{
    NOT_STAGED,
    AS_DOMAIN, /* so that COPY checks the values, and names the line */
    AS_BASE_TYPE
} column_state;

struct haul_stage_table
{
    PGconn *connection;
    const haul_destination *destination;
    const haul_table *table;       /* the destination's */
    column_state *columns;         /* for each of the table's columns */
    size_t width;                  /* the stage's number of columns; 0 until the tables exist */
    bool has_original, has_absent; /* the stage has pg_haul_original, pg_haul_absent */
    bool has_key_index, has_position_index;
    uint64_t merges; /* how many have begun in this transaction */

    /*
     * The inputs since the stage was last empty.  A segment is a range of positions whose inputs
     * all have the same columns.  The two buffers are lists with commas, one item for each segment.
     */
    size_t segments;
    haul_buffer segment_starts; /* the first position */
    haul_buffer segment_masks;  /* for each of the table's columns, '1' if absent and '0' if not */
    bool rows_may_lack;         /* the rows of some input carry pg_haul_absent */
};

haul_stage_table *
haul_stage_table_create(PGconn *connection, const haul_destination *destination, bool has_original)
{
    haul_stage_table *self = haul_alloc(1, sizeof(*self));

    self->connection = connection;
    self->destination = destination;
    self->table = &destination->table;
    self->has_original = has_original;
    self->columns = haul_alloc(self->table->count, sizeof(column_state));
    return self;
}

void
haul_stage_table_free(haul_stage_table *self)
{
    if (self == NULL)
        return;
    haul_buffer_free(&self->segment_starts);
    haul_buffer_free(&self->segment_masks);
    free(self->columns);
    free(self);
}

/* ---- Columns ---- */

/* Counts one more column of the stage, and throws if the server would refuse that many. */
static void
count_column(haul_stage_table *self)
{
    if (++self->width > HAUL_STAGE_MOST_COLUMNS)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "the input has too many columns to be merged into %s\n"
            "detail: The limit is %d, less one for --rejects, and one for JSON Lines or files "
            "with differing columns.\nhint: Choose fewer with --columns.",
            self->destination->relation.label, HAUL_STAGE_MOST_COLUMNS - 1);
}

/*
 * Creates the stage with the flagged columns, and the table of duplicates.  A column whose type the
 * role cannot name could not be added later, so the stage has those from the start.
 */
static void
create_tables(haul_stage_table *self, const bool *columns)
{
    haul_buffer list = {0};

    haul_putf(&list, "NULL::bigint AS pg_haul_position");
    count_column(self);
    if (self->has_original)
    {
        haul_putf(&list, ", NULL::pg_catalog.bytea AS pg_haul_original");
        count_column(self);
    }
    for (size_t i = 0; i < self->table->count; i++)
        if (columns[i] || (self->table->attributes[i].hides_type &&
                           self->table->count <= HAUL_STAGE_SURE_COLUMNS))
        {
            haul_putf(&list, ", %s", self->table->attributes[i].sql_name);
            self->columns[i] = self->table->attributes[i].casts_to_base ? AS_DOMAIN : AS_BASE_TYPE;
            count_column(self);
        }
    haul_run(self->connection,
             "CREATE TEMP TABLE pg_haul_stage ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA;"
             " CREATE TEMP TABLE pg_haul_duplicate (loser bigint, winner bigint) ON COMMIT DROP",
             list.data, self->destination->own_rows);
    haul_buffer_free(&list);
}

/*
 * Adds the columns that a further input needs.  A column that may now be absent changes from its
 * domain to the base type, since a domain may refuse the NULL that stands for a missing value.
 */
static void
alter_table(haul_stage_table *self, const bool *columns, bool may_lack_values)
{
    haul_buffer changes = {0};

    for (size_t i = 0; i < self->table->count; i++)
    {
        const haul_column_info *attribute = &self->table->attributes[i];

        if (self->columns[i] == NOT_STAGED && columns[i])
        {
            haul_putf(&changes, ", ADD %s %s", attribute->sql_name, attribute->base_name);
            count_column(self);
        }
        else if (self->columns[i] == AS_DOMAIN && (may_lack_values || !columns[i]))
            haul_putf(&changes, ", ALTER %s TYPE %s", attribute->sql_name, attribute->base_name);
        else
            continue;
        self->columns[i] = AS_BASE_TYPE;
    }
    if (!self->has_absent && (may_lack_values || self->segments > 1))
    {
        haul_putf(&changes, ", ADD pg_haul_absent pg_catalog.text");
        count_column(self);
        self->has_absent = true;
    }
    if (changes.length > 0)
        haul_run(self->connection, "ALTER TABLE pg_temp.pg_haul_stage%s", changes.data + 1);
    haul_buffer_free(&changes);
}

/* Whether the last segment, which must exist, has just the flagged columns. */
static bool
continues_last_segment(const haul_stage_table *self, const bool *columns)
{
    const char *mask = self->segment_masks.data + self->segment_masks.length - self->table->count;

    for (size_t i = 0; i < self->table->count; i++)
        if (columns[i] != (mask[i] == '0'))
            return false;
    return true;
}

bool
haul_stage_table_has_only(const haul_stage_table *self, const bool *columns)
{
    return self->segments == 0 || (self->segments == 1 && continues_last_segment(self, columns));
}

void
haul_stage_table_add_input(haul_stage_table *self, const bool *columns, bool may_lack_values,
                           int64_t first_position)
{
    if (self->segments == 0 || !continues_last_segment(self, columns))
    {
        const char *comma = self->segments > 0 ? "," : "";

        /* After a commit, the first rows come from chunks that were encoded before it. */
        haul_putf(&self->segment_starts, "%s%" PRId64, comma,
                  self->segments++ > 0 ? first_position : 0);
        haul_putf(&self->segment_masks, "%s", comma);
        for (size_t i = 0; i < self->table->count; i++)
            haul_put(&self->segment_masks, columns[i] ? "0" : "1", 1);
    }
    self->rows_may_lack |= may_lack_values;
    if (self->width == 0)
        create_tables(self, columns);
    alter_table(self, columns, may_lack_values);
}

/* ---- Rows ---- */

/*
 * SQL for a bit string of the columns that a row lacks: those in its pg_haul_absent or in `mask`.
 */
#define ABSENT_BITS_SQL(mask)                                                                      \
    "coalesce(pg_catalog.replace(pg_haul_absent, '-', '0')::pg_catalog.varbit | " mask ", " mask ")"

/* Adds to each row's pg_haul_absent the columns that the row's segment lacks as a whole. */
static void
mark_segments(const haul_stage_table *self)
{
    /* clang-format off */
    static const char sql[] =
        "UPDATE pg_temp.pg_haul_stage SET pg_haul_absent = " ABSENT_BITS_SQL("pg_haul_mask")
        " FROM pg_catalog.unnest(pg_catalog.string_to_array($2, ',')::pg_catalog.varbit[])"
        "   WITH ORDINALITY r (pg_haul_mask, pg_haul_segment)"
        " WHERE pg_haul_segment = pg_catalog.width_bucket(pg_haul_position,"
        "   (SELECT pg_catalog.string_to_array($1, ',')::bigint[]))";
    /* clang-format on */

    PQclear(
        haul_query(self->connection, sql, 2, self->segment_starts.data, self->segment_masks.data));
}

/*
 * Sets the flags of haul_stage_table_analyze(), for a stage that has rows.  With one segment whose
 * rows lack nothing of their own, the segment's mask is the answer, and no row is read.
 */
static void
find_columns(const haul_stage_table *self, bool *present, bool *sometimes_absent)
{
    PGresult *masks = NULL;
    char *mask = haul_string("%.*s", (int) self->table->count, self->segment_masks.data);
    const char *all_lack = mask;
    const char *some_lack = mask;

    if (self->segments > 1)
    {
        mark_segments(self);
        memset(mask, '0', self->table->count);
    }
    if (self->segments > 1 || self->rows_may_lack)
    {
        masks =
            haul_query(self->connection,
                       "SELECT pg_catalog.bit_and(lacks), pg_catalog.bit_or(lacks)"
                       " FROM (SELECT DISTINCT pg_haul_absent FROM pg_temp.pg_haul_stage) s,"
                       " LATERAL (SELECT " ABSENT_BITS_SQL("$1::pg_catalog.varbit") ") m (lacks)",
                       1, mask);
        all_lack = PQgetvalue(masks, 0, 0);
        some_lack = PQgetvalue(masks, 0, 1);
    }
    for (size_t i = 0; i < self->table->count; i++)
    {
        present[i] = all_lack[i] == '0';
        sometimes_absent[i] = present[i] && some_lack[i] == '1';
    }
    PQclear(masks);
    free(mask);
}

void
haul_stage_table_analyze(haul_stage_table *self, uint64_t rows, bool *present,
                         bool *sometimes_absent)
{
    /* The planner needs little but the stage's size.  A merge gets the memory of an index build. */
    if (self->merges++ == 0)
        haul_run(self->connection,
                 "SET LOCAL default_statistics_target = 5; SET LOCAL jit = off;"
                 " SELECT pg_catalog.set_config('work_mem',"
                 "   pg_catalog.max(setting::int)::pg_catalog.text, true)"
                 " FROM pg_catalog.pg_settings WHERE name IN ('work_mem', 'maintenance_work_mem')");
    memset(present, 0, self->table->count);
    memset(sometimes_absent, 0, self->table->count);
    if (rows > 0)
        find_columns(self, present, sometimes_absent);
    if (self->merges == 1 || rows >= FEW_ROWS)
        haul_run(self->connection, "ANALYZE pg_temp.pg_haul_stage");
}

/*
 * Whether no two staged rows have the same key.  Building a unique index is the quickest way to
 * tell, and the index then lets the join go without hashing.
 */
static bool
keys_are_unique(haul_stage_table *self, const haul_key *key)
{
    haul_buffer sql = {0};
    PGresult *result;

    haul_putf(&sql, "CREATE UNIQUE INDEX " KEY_INDEX " ON pg_temp.pg_haul_stage");
    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
        haul_putf(&sql, "%s%s%s %s", part > key->parts ? ", " : " (", part->sql_name, part->collate,
                  part->operator_class);
    haul_putf(&sql, ")%s", key->nulls_match ? " NULLS NOT DISTINCT" : "");
    haul_savepoint_begin(self->connection);
    result = haul_savepoint_run(self->connection, sql.data);
    self->has_key_index = haul_is_success(result);
    haul_savepoint_end(self->connection, self->has_key_index);
    PQclear(result);
    haul_buffer_free(&sql);
    return self->has_key_index;
}

/*
 * With the rows sorted by key and position, a row loses if the next one has the same key.  Only a
 * transaction's first merge tries the index, since each index takes a lock until the commit.
 */
uint64_t
haul_stage_table_deduplicate(haul_stage_table *self, const haul_key *key, bool last_wins)
{
    haul_buffer same = {0};
    haul_buffer order = {0};
    uint64_t losers;

    if (self->merges == 1 && keys_are_unique(self, key))
        return 0;
    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
    {
        char *value = haul_key_value(part, "s");
        char *next = haul_string("pg_catalog.lead(%s) OVER w", value);

        haul_putf(&same, " AND ");
        haul_key_put_equal(&same, part, value, next);
        haul_putf(&order, "%s%s%s, ", value, *part->less != '\0' ? " USING " : "", part->less);
        free(next);
        free(value);
    }
    losers = haul_run(
        self->connection,
        "WITH ranked AS (SELECT pg_haul_position, pg_catalog.lead(true) OVER w %s AS loses,"
        "     pg_catalog.lead(pg_haul_position) OVER w AS winner"
        "   FROM pg_temp.pg_haul_stage s WINDOW w AS (ORDER BY %s pg_haul_position %s)),"
        " losers AS (INSERT INTO pg_temp.pg_haul_duplicate SELECT pg_haul_position, winner"
        "   FROM ranked WHERE loses RETURNING loser)"
        " UPDATE pg_temp.pg_haul_stage SET pg_haul_position = ~pg_haul_position"
        " FROM losers WHERE pg_haul_position = losers.loser",
        same.data, order.data, last_wins ? "ASC" : "DESC");
    if (losers >= FEW_ROWS)
        haul_run(self->connection, "ANALYZE pg_temp.pg_haul_stage, pg_temp.pg_haul_duplicate");
    haul_buffer_free(&same);
    haul_buffer_free(&order);
    return losers;
}

void
haul_stage_table_index(haul_stage_table *self)
{
    if (self->has_position_index)
        return;
    self->has_position_index = true;
    haul_run(self->connection, "CREATE INDEX ON pg_temp.pg_haul_stage (pg_haul_position);"
                               " CREATE INDEX ON pg_temp.pg_haul_duplicate (winner)");
}

/* A table of this same transaction is truncated in place, which takes no further lock. */
void
haul_stage_table_empty(haul_stage_table *self)
{
    haul_run(self->connection, "%sTRUNCATE pg_temp.pg_haul_stage, pg_temp.pg_haul_duplicate",
             self->has_key_index ? "DROP INDEX pg_temp." KEY_INDEX "; " : "");
    self->has_key_index = self->rows_may_lack = false;
    self->segments = self->segment_starts.length = self->segment_masks.length = 0;
}
