/*
 * expressions.c: tries the expressions of --set on the server, over a source of no rows.
 */
#include "cli/commands/load/expressions.h"

#include "cli/input/name_index.h"

#include <ctype.h>
#include <stdlib.h>

#define UNDEFINED_COLUMN "42703"
#define SYNTAX_ERROR "42601"
#define TEXT_OID 25
#define RECORD_OID 2249

static void
release_expressions(void *resource)
{
    haul_expressions *self = resource;

    haul_arena_free(&self->arena);
    free(self);
}

int
haul_assigned_column(const haul_table *table, const char *name)
{
    haul_arena arena = {0};
    haul_name_index names =
        haul_index_target(&arena, &(haul_column_list){table->columns, .count = table->count});
    int column = haul_look_up(&names, name, /* loosely = */ true);

    haul_arena_free(&arena);
    return column;
}

/* A FROM clause that has the names found so far, and no rows. */
static const char *
empty_source(haul_expressions *self)
{
    haul_buffer sql = {0};
    const char *kept;

    haul_putf(&sql, "FROM (SELECT pg_catalog.unnest('{}'::pg_catalog.int8[]) AS " HAUL_LINE_NAME
                    ", NULL::pg_catalog.text AS " HAUL_FILE_NAME);
    for (size_t i = 0; i < self->fields.count; i++)
    {
        haul_putf(&sql, ", NULL::pg_catalog.text AS ");
        haul_put_double_quoted(&sql, self->fields.items[i]);
    }
    kept = haul_arena_format(&self->arena, "%s OFFSET 0) AS haul_fields", sql.data);
    haul_buffer_free(&sql);
    return kept;
}

/* Clears a result, or throws its error.  The listed classes of error blame the expression. */
static void
check_result(const haul_expressions *self, const haul_assignment *set, PGresult *result)
{
    if (haul_state_is(result, "0A 21 22 23 3F 42 P0") && !haul_state_is(result, "42501"))
        haul_throw(HAUL_EXIT_USAGE, "--set %s: %s", set->column,
                   haul_server_message(self->connection, result));
    PQclear(haul_check_result(self->connection, result));
}

/* Runs a query.  Unlike PQexec(), this takes no second statement. */
static PGresult *
run_query(const haul_expressions *self, const char *sql)
{
    return PQexecParams(self->connection, sql, 0, NULL, NULL, NULL, NULL, 0);
}

/* The place in `sql` that an error points at.  The server counts characters, from 1. */
static const char *
error_place(const haul_expressions *self, const PGresult *error, const char *sql)
{
    const char *position = PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION);
    const char *encoding = PQparameterStatus(self->connection, "server_encoding");
    bool counts_bytes = encoding != NULL && strcmp(encoding, "SQL_ASCII") == 0;

    if (position == NULL)
        return "";
    for (long left = strtol(position, NULL, 10); left > 1 && *sql != '\0'; left--)
        do
            sql++;
        while (!counts_bytes && (*sql & 0xC0) == 0x80);
    return sql;
}

/* The name at that place in a statement, as the server reads it.  NULL for a qualified name. */
static const char *
name_at(haul_arena *arena, const char *at)
{
    const char *name;

    if (*at == '"')
        name = haul_take_quoted_name(arena, &at);
    else
    {
        char *folded = haul_arena_array(arena, strlen(at) + 1, 1);

        for (name = folded;
             isalnum((unsigned char) *at) || *at == '_' || *at == '$' || (*at & 0x80) != 0; at++)
            *folded++ = (char) (*at >= 'A' && *at <= 'Z' ? tolower(*at) : *at);
    }
    return name != NULL && *name != '\0' && at[strspn(at, " \t\n")] != '.' ? name : NULL;
}

/*
 * Adds the names that an expression leaves undefined to the fields, one for each attempt.  As a
 * condition, an expression may have no aggregate, window function or set, whose results would
 * depend on how the rows are grouped into queries.
 */
static void
find_fields(haul_expressions *self, const haul_assignment *set)
{
    for (;;)
    {
        const char *sql = haul_arena_format(&self->arena, "SELECT %s WHERE %s IS NULL",
                                            empty_source(self), set->sql);
        haul_name_index known = {self->fields.count, self->fields.items};
        const char *name = NULL;
        PGresult *result;

        haul_savepoint_begin(self->connection);
        result = run_query(self, sql);
        if (haul_state_is(result, UNDEFINED_COLUMN))
            name = name_at(&self->arena, error_place(self, result, sql));
        if (name == NULL || haul_look_up(&known, name, /* loosely = */ false) != HAUL_NO_COLUMN)
        {
            check_result(self, set, result);
            haul_savepoint_end(self->connection, /* keep = */ false);
            return;
        }
        PQclear(result);
        haul_savepoint_end(self->connection, /* keep = */ false);
        haul_arena_push(&self->arena, &self->fields, "%s", name);
    }
}

haul_expressions *
haul_expressions_create(PGconn *connection, const haul_file_options *options,
                        const haul_table *table)
{
    haul_expressions *self;
    haul_assignments all;

    if (options->set_count == 0)
        return NULL;
    self = haul_alloc(1, sizeof(*self));
    haul_resource_remember(self, release_expressions);
    self->connection = connection;
    all = haul_parse_assignments(&self->arena, options);
    self->sets.items = all.items;
    for (const haul_assignment *set = all.items; set < all.items + all.count; set++)
    {
        if (table != NULL && haul_assigned_column(table, set->column) == HAUL_NO_COLUMN)
            continue;
        find_fields(self, set);
        self->reads_file |= strcasestr(set->sql, HAUL_FILE_NAME) != NULL;
        self->reads_line |= strcasestr(set->sql, HAUL_LINE_NAME) != NULL;
        self->sets.items[self->sets.count++] = *set;
    }
    return self->sets.count > 0 ? self : NULL;
}

void
haul_expressions_describe(haul_expressions *self)
{
    for (haul_assignment *set = self->sets.items; set < self->sets.items + self->sets.count; set++)
    {
        haul_table query =
            haul_table_of_query(self->connection, haul_arena_format(&self->arena, "SELECT %s %s",
                                                                    set->sql, empty_source(self)));

        set->type_name = haul_arena_format(&self->arena, "%s", query.columns[0].type_name);
        haul_table_free(&query);
    }
}

/*
 * Names a type without its modifier.  For an array of a domain over a string of limited length, it
 * names an array of the plain string type.
 */
static const char plain_type_sql[] =
    "WITH RECURSIVE element (type) AS (SELECT %u::pg_catalog.oid UNION ALL"
    "   SELECT typbasetype FROM pg_catalog.pg_type JOIN element ON oid = type WHERE typtype = 'd')"
    " SELECT pg_catalog.format_type(coalesce((SELECT typarray"
    "   FROM pg_catalog.pg_type JOIN element ON oid = type"
    "   WHERE typtype = 'b' AND typcategory IN ('S', 'V') AND typmodin <> 0), %u), -1)";

/*
 * The type to cast a column's expression to.  A cast would cut a string that is too long, where an
 * assignment refuses it, so modifiers and domains are left to COPY.  But the modifier of an
 * interval says what a literal such as '1' means.
 */
static const char *
cast_type(haul_expressions *self, const haul_table *table, int column)
{
    const haul_column_info *attribute = &table->attributes[column];
    PGresult *result;
    const char *name;

    if (table->columns[column].type == HAUL_TYPE_INTERVAL)
        return attribute->base_name;
    result = haul_queryf(self->connection, plain_type_sql, attribute->element_type,
                         attribute->base_type);
    name = haul_text_at(&self->arena, result, 0, 0);
    PQclear(result);
    return name;
}

/* The type of an expression's result, where a bare literal counts as text. */
static Oid
result_type(haul_expressions *self, const haul_assignment *set, const char *source)
{
    PGresult *result =
        run_query(self, haul_arena_format(&self->arena, "SELECT %s %s", set->sql, source));
    Oid type = PQnfields(result) > 0 ? PQftype(result, 0) : InvalidOid;

    check_result(self, set, result);
    return type;
}

/* Throws if only our parentheses make a row of an expression, as they would of "x, b=y". */
static void
check_is_no_list(haul_expressions *self, const haul_assignment *set, const char *source)
{
    PGresult *result =
        run_query(self, haul_arena_format(&self->arena, "SELECT CAST(%.*s AS pg_catalog.text) %s",
                                          (int) strlen(set->sql) - 2, set->sql + 1, source));

    if (haul_state_is(result, SYNTAX_ERROR))
        haul_throw(HAUL_EXIT_USAGE,
                   "--set %s: this is a list, not one expression\n"
                   "hint: Give --set once for each column.",
                   set->column);
    check_result(self, set, result);
}

/* Throws if COPY would take the NULL in an array's text for a string. */
static void
check_array_nulls(const haul_expressions *self, const haul_assignment *set)
{
    char *setting = haul_query_value(self->connection, "SHOW array_nulls", 0);
    bool is_on = strcmp(setting, "on") == 0;

    free(setting);
    if (!is_on)
        haul_throw(HAUL_EXIT_USAGE, "--set %s: an array needs the setting array_nulls to be on",
                   set->column);
}

void
haul_expressions_bind(haul_expressions *self, const haul_destination *destination)
{
    const haul_table *table = &destination->table;
    haul_arena *arena = &self->arena;
    const char *source = empty_source(self);

    self->columns = haul_arena_array(arena, self->sets.count, sizeof(int));
    self->values = haul_arena_array(arena, self->sets.count, sizeof(char *));
    for (size_t i = 0; i < self->sets.count; i++)
    {
        const haul_assignment *set = &self->sets.items[i];
        int column = self->columns[i] = haul_assigned_column(table, set->column);
        const haul_column_info *attribute;
        const char *insert;
        Oid type;

        if (column == HAUL_NO_COLUMN)
            haul_throw(HAUL_EXIT_USAGE,
                       "--set names \"%s\", which is not a column of %s that can be loaded\n"
                       "hint: The columns are: %s.",
                       set->column, destination->relation.label, haul_column_names(table));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (self->columns[earlier] == column)
                haul_throw(HAUL_EXIT_USAGE, "--set names column \"%s\" twice",
                           table->columns[column].name);

        attribute = &table->attributes[column];

        /* The INSERT is only parsed, which shows whether the cast is one that it would make. */
        insert = haul_arena_format(
            arena, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s %s",
            destination->relation.sql_name, attribute->sql_name, set->sql, source);
        check_result(self, set, PQprepare(self->connection, "", insert, 0, NULL));
        type = result_type(self, set, source);
        if (type == RECORD_OID)
            check_is_no_list(self, set, source);
        if (attribute->element_type != InvalidOid)
            check_array_nulls(self, set);

        /* A type that the role may not name needs no cast from itself, and COPY reads text as it.
         */
        if (attribute->hides_type && (type == attribute->base_type || type == TEXT_OID))
            self->values[i] = set->sql;
        else
            self->values[i] = haul_arena_format(arena, "CAST(%s AS %s)", set->sql,
                                                cast_type(self, table, column));
        check_result(
            self, set,
            run_query(self, haul_arena_format(arena, "SELECT %s %s", self->values[i], source)));
    }
}
