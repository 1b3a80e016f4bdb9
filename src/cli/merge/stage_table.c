/*
 * stage_table.c: creates, widens and empties the stage's tables.
 *
 * Each table and index that a transaction creates stays locked until its end, even if dropped, and
 * the server has room for a few thousand locks.  So the tables are created once, and gain columns
 * as inputs bring them.
 */
#include "cli/merge/stage_table.h"

#include <inttypes.h>

#define KEY_INDEX "pg_haul_stage_key"

/* Fewer rows than this are not worth an ANALYZE each time. */
#define FEW_ROWS 1000

/* With fewer rows than this, a faster plan would not repay the queries that choose it. */
#define MANY_ROWS 10000

/* Whether the stage has a column of the table, and with which type. */
typedef enum column_state
{
    NOT_STAGED,
    AS_DOMAIN, /* so that COPY checks the values, and names the line */
    AS_BASE_TYPE
} column_state;

struct haul_stage_table
{
    haul_merge_plan *plan;
    PGconn *connection;      /* the plan's */
    const haul_table *table; /* the destination's */
    column_state *columns;   /* for each of the table's columns */
    size_t width;            /* the stage's number of columns; 0 until the tables exist */
    bool has_absent;         /* the stage has pg_haul_absent */
    bool has_key_index, has_position_index;
    uint64_t merges; /* how many have begun in this transaction */
    uint64_t rows;   /* of the latest merge */

    /*
     * The inputs since the stage was last empty.  A segment is a range of positions whose inputs
     * all have the same columns.  The two lists have one item for each segment.
     */
    haul_strings starts; /* the first position */
    haul_strings masks;  /* for each of the table's columns, '1' if absent and '0' if not */
    bool rows_may_lack;  /* the rows of some input carry pg_haul_absent */
};

haul_stage_table *
haul_stage_table_create(haul_merge_plan *plan)
{
    haul_stage_table *self = haul_arena_array(plan->arena, 1, sizeof(*self));

    self->plan = plan;
    self->connection = plan->connection;
    self->table = &plan->destination->table;
    self->columns = haul_arena_array(plan->arena, self->table->count, sizeof(column_state));
    return self;
}

/* ---- Columns ---- */

/* Throws if the server would refuse a stage with `count` more columns, and counts them. */
static void
count_columns(haul_stage_table *self, size_t count)
{
    self->width += count;
    if (self->width > HAUL_STAGE_MOST_COLUMNS)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "the input has too many columns to be merged into %s\n"
            "detail: The limit is %d, less one for --rejects, and one for JSON Lines or files "
            "with differing columns.\nhint: Choose fewer with --columns.",
            self->plan->destination->relation.label, HAUL_STAGE_MOST_COLUMNS - 1);
}

/*
 * Creates the stage with the flagged columns, and the table of duplicates.  A column whose type the
 * role cannot name could not be added later, so the stage has those from the start.
 */
static void
create_tables(haul_stage_table *self, const bool *columns)
{
    haul_arena *arena = self->plan->scratch;
    haul_strings list = {0};

    haul_arena_push(arena, &list, "NULL::bigint AS pg_haul_position");
    if (self->plan->options.saves_rejects)
        haul_arena_push(arena, &list, "NULL::pg_catalog.bytea AS pg_haul_original");
    for (size_t i = 0; i < self->table->count; i++)
        if (columns[i] || (self->table->attributes[i].hides_type &&
                           self->table->count <= HAUL_STAGE_SURE_COLUMNS))
        {
            haul_arena_push(arena, &list, "%s", self->table->attributes[i].sql_name);
            self->columns[i] = self->table->attributes[i].casts_to_base ? AS_DOMAIN : AS_BASE_TYPE;
        }
    count_columns(self, list.count);
    haul_run(self->connection,
             "CREATE TEMP TABLE pg_haul_stage ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA;"
             " CREATE TEMP TABLE pg_haul_duplicate (loser bigint, winner bigint) ON COMMIT DROP",
             haul_strings_join(arena, &list, ", "), self->plan->destination->own_rows);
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
            count_columns(self, 1);
        }
        else if (self->columns[i] == AS_DOMAIN && (may_lack_values || !columns[i]))
            haul_putf(&changes, ", ALTER %s TYPE %s", attribute->sql_name, attribute->base_name);
        else
            continue;
        self->columns[i] = AS_BASE_TYPE;
    }
    if (!self->has_absent && (may_lack_values || self->masks.count > 1))
    {
        haul_putf(&changes, ", ADD pg_haul_absent pg_catalog.text");
        count_columns(self, 1);
        self->has_absent = true;
    }
    if (changes.length > 0)
        haul_run(self->connection, "ALTER TABLE pg_temp.pg_haul_stage%s", changes.data + 1);
    haul_buffer_free(&changes);
}

/* The mask of a segment that has the flagged columns. */
static const char *
mask_of(const haul_stage_table *self, const bool *columns)
{
    char *mask = haul_arena_array(self->plan->scratch, self->table->count + 1, 1);

    for (size_t i = 0; i < self->table->count; i++)
        mask[i] = columns[i] ? '0' : '1';
    return mask;
}

bool
haul_stage_table_has_only(const haul_stage_table *self, const bool *columns)
{
    return self->masks.count == 0 ||
           (self->masks.count == 1 && strcmp(self->masks.items[0], mask_of(self, columns)) == 0);
}

void
haul_stage_table_add_input(haul_stage_table *self, const bool *columns, bool may_lack_values,
                           int64_t first_position)
{
    const char *mask = mask_of(self, columns);
    size_t segments = self->masks.count;

    if (segments == 0 || strcmp(self->masks.items[segments - 1], mask) != 0)
    {
        /*
         * The first segment starts at 0, since after a commit the first rows may have been encoded
         * before it, with positions below first_position.
         */
        haul_arena_push(self->plan->arena, &self->starts, "%" PRId64,
                        segments > 0 ? first_position : 0);
        haul_arena_push(self->plan->arena, &self->masks, "%s", mask);
    }
    self->rows_may_lack |= may_lack_values;
    if (self->width == 0)
        create_tables(self, columns);
    alter_table(self, columns, may_lack_values);
    haul_arena_reset(self->plan->scratch);
}

/* ---- Rows ---- */

/*
 * SQL for a bit string of the columns that a row lacks: those in its pg_haul_absent or in `mask`.
 * A row arrives with '1' in pg_haul_absent for each column that it lacks, and '-' for the others
 * (see db/copy_target.h).  The dashes become zeros here.
 */
#define ABSENT_BITS_SQL(mask)                                                                      \
    "coalesce(pg_catalog.replace(pg_haul_absent, '-', '0')::pg_catalog.varbit | " mask ", " mask ")"

/*
 * Adds to each row's pg_haul_absent the columns that the row's segment lacks as a whole.  $1 lists
 * the segments' starts, and $2 their masks.
 */
/* clang-format off */
static const char mark_segments_sql[] =
    "UPDATE pg_temp.pg_haul_stage SET pg_haul_absent = " ABSENT_BITS_SQL("pg_haul_mask")
    " FROM pg_catalog.unnest(pg_catalog.string_to_array($2, ',')::pg_catalog.varbit[])"
    "   WITH ORDINALITY r (pg_haul_mask, pg_haul_segment)"
    " WHERE pg_haul_segment = pg_catalog.width_bucket(pg_haul_position,"
    "   (SELECT pg_catalog.string_to_array($1, ',')::bigint[]))";
/* clang-format on */

/*
 * Sets the plan's `present` and `sometimes_absent`, for a stage that has rows.  If there is one
 * segment and its rows do not carry pg_haul_absent, the segment's mask is the answer, and no row is
 * read.
 */
static void
find_columns(const haul_stage_table *self)
{
    haul_merge_plan *plan = self->plan;
    PGresult *masks = NULL;
    char *mask = haul_piece(plan, "%s", self->masks.items[0]);
    const char *all_lack = mask;
    const char *some_lack = mask;

    if (self->masks.count > 1)
    {
        PQclear(haul_query(self->connection, mark_segments_sql, 2,
                           haul_strings_join(plan->scratch, &self->starts, ","),
                           haul_strings_join(plan->scratch, &self->masks, ",")));
        memset(mask, '0', self->table->count);
    }
    if (self->masks.count > 1 || self->rows_may_lack)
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
        plan->present[i] = all_lack[i] == '0';
        plan->sometimes_absent[i] = plan->present[i] && some_lack[i] == '1';
    }
    PQclear(masks);
}

void
haul_stage_table_analyze(haul_stage_table *self, uint64_t rows)
{
    /*
     * The planner needs little but the stage's size.  work_mem is raised to maintenance_work_mem,
     * if that is more.
     */
    if (self->merges++ == 0)
        haul_run(self->connection,
                 "SET LOCAL default_statistics_target = 5; SET LOCAL jit = off;"
                 " SELECT pg_catalog.set_config('work_mem',"
                 "   pg_catalog.max(setting::int)::pg_catalog.text, true)"
                 " FROM pg_catalog.pg_settings WHERE name IN ('work_mem', 'maintenance_work_mem')");
    self->rows = rows;
    memset(self->plan->present, 0, self->table->count);
    memset(self->plan->sometimes_absent, 0, self->table->count);
    if (rows > 0)
        find_columns(self);
    if (self->merges == 1 || rows >= FEW_ROWS)
        haul_run(self->connection, "ANALYZE pg_temp.pg_haul_stage");
}

/* Whether the statistics say that the staged rows lie in no order of the key. */
static bool
is_shuffled(const haul_stage_table *self, const haul_key *key)
{
    return haul_query_finds(
        self->connection,
        "SELECT FROM pg_catalog.pg_stats WHERE tablename = 'pg_haul_stage' AND attname = $1"
        " AND schemaname = pg_catalog.pg_my_temp_schema()::pg_catalog.regnamespace::pg_catalog.name"
        " AND correlation BETWEEN -0.9 AND 0.9",
        1, self->table->columns[key->parts[0].column].name);
}

/*
 * Whether no two staged rows have the same key.  Building a unique index is the quickest way to
 * tell, and the index then lets the join go without hashing.  It is not kept for many shuffled
 * rows: the planner would read them by it, not knowing how few buffers a temporary table has.
 */
static bool
keys_are_unique(haul_stage_table *self, const haul_key *key)
{
    haul_arena *arena = self->plan->scratch;
    haul_strings columns = {0};
    PGresult *result;
    bool are_unique;

    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
        haul_arena_push(arena, &columns, "%s%s %s", part->sql_name, part->collate,
                        part->operator_class);
    result = haul_savepoint_exec(
        self->connection, "CREATE UNIQUE INDEX " KEY_INDEX " ON pg_temp.pg_haul_stage (%s)%s",
        haul_strings_join(arena, &columns, ", "), key->nulls_match ? " NULLS NOT DISTINCT" : "");
    are_unique = haul_is_success(haul_check_row_result(self->connection, result));
    self->has_key_index = are_unique && !(self->rows >= MANY_ROWS && is_shuffled(self, key));
    haul_savepoint_end(self->connection, self->has_key_index);
    PQclear(result);
    return are_unique;
}

/*
 * With the rows sorted by key and position, a row loses if the next one has the same key.  Only a
 * transaction's first merge tries the index, since each index takes a lock until the commit.
 */
uint64_t
haul_stage_table_deduplicate(haul_stage_table *self)
{
    const haul_merge_plan *plan = self->plan;
    const haul_key *key = plan->key;
    const char *same = "", *order = "";
    uint64_t losers;

    if (self->merges == 1 && keys_are_unique(self, key))
        return 0;
    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
    {
        const char *value = haul_key_value(plan->scratch, part, "s");
        const char *next = haul_piece(plan, "pg_catalog.lead(%s) OVER w", value);

        same =
            haul_piece(plan, "%s AND (%s)", same, haul_key_equal(plan->scratch, part, value, next));
        order = haul_piece(plan, "%s%s%s%s, ", order, value, *part->less != '\0' ? " USING " : "",
                           part->less);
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
        same, order, plan->replaces ? "DESC" : "ASC");
    if (losers >= FEW_ROWS)
        haul_run(self->connection, "ANALYZE pg_temp.pg_haul_stage, pg_temp.pg_haul_duplicate");
    return losers;
}

/* The sample is of whole pages, from all over the stage. */
double
haul_stage_table_new_share(const haul_stage_table *self, uint64_t rows)
{
    PGresult *counts = haul_queryf(
        self->connection,
        "SELECT count(*), count(*) FILTER (WHERE NOT EXISTS (SELECT FROM %s t WHERE %s OFFSET 0))"
        " FROM pg_temp.pg_haul_stage s"
        " TABLESAMPLE pg_catalog.system (least(100, 100.0 * %d / greatest(1, %" PRIu64 ")))"
        " REPEATABLE (0)",
        self->plan->destination->own_rows, self->plan->match, HAUL_MERGE_SAMPLE_ROWS, rows);
    int64_t sampled = haul_number_at(counts, 0, 0);
    double share = sampled > 0 ? (double) haul_number_at(counts, 0, 1) / (double) sampled : 0;

    PQclear(counts);
    return share;
}

/* Only a transaction's first merge makes the list, since its table takes a lock. */
int64_t
haul_stage_table_list_matched(const haul_stage_table *self, uint64_t rows)
{
    uint64_t matched;

    if (self->merges > 1 || rows < MANY_ROWS || haul_stage_table_new_share(self, rows) <= 0.5)
        return -1;
    matched = haul_run(self->connection,
                       "CREATE TEMP TABLE pg_haul_matched ON COMMIT DROP AS"
                       " SELECT s.pg_haul_position FROM pg_temp.pg_haul_stage s"
                       " WHERE s.pg_haul_position >= 0 AND EXISTS (SELECT FROM %s t WHERE %s)",
                       self->plan->destination->own_rows, self->plan->match);
    haul_run(self->connection, "ANALYZE pg_temp.pg_haul_matched");
    return (int64_t) matched;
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

void
haul_stage_table_forget_index(haul_stage_table *self)
{
    self->has_position_index = false;
}

/* A table of this same transaction is truncated in place, which takes no further lock. */
void
haul_stage_table_empty(haul_stage_table *self)
{
    haul_run(self->connection, "%sTRUNCATE pg_temp.pg_haul_stage, pg_temp.pg_haul_duplicate",
             self->has_key_index ? "DROP INDEX pg_temp." KEY_INDEX "; " : "");
    self->has_key_index = self->rows_may_lack = false;
    self->starts.count = self->masks.count = 0;
}

/* A rollback may have taken pg_haul_matched away, and the notice of IF EXISTS would be printed. */
void
haul_stage_table_drop(const haul_stage_table *self)
{
    if (self->width > 0)
        haul_run(
            self->connection, "DROP TABLE pg_temp.pg_haul_stage, pg_temp.pg_haul_duplicate%s",
            haul_run(self->connection,
                     "SELECT WHERE pg_catalog.to_regclass('pg_temp.pg_haul_matched') IS NOT NULL") >
                    0
                ? ", pg_temp.pg_haul_matched"
                : "");
}
