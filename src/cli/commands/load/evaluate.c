/*
 * evaluate.c: the query that computes the expressions of --set, and the search for rows that fail.
 */
#include "cli/commands/load/evaluate.h"

#include "cli/commands/load/computed_values.h"
#include "cli/common/progress.h"

#include <poll.h>
#include <stdlib.h>

#define TEXT_OID 25
#define INT8_OID 20

#define SAVEPOINT "pg_haul_set"

/* An array's dimensions, flags, element type, length and lower bound; compare array_recv(). */
#define ARRAY_HEAD_WORDS 5

/* More rows than any chunk has. */
#define WIDEST_WINDOW ((size_t) 1 << 30)

/* How long a query may run before the pool looks whether it waits for another sender. */
#define WAIT_CHECK_MILLISECONDS 1000

/*
 * The results are text, which must read back as the same values.  Compiling each of the many short
 * queries would take longer than running it.
 */
static const char own_settings_sql[] =
    "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL jit = off";

/* Returns the statements that undo those above. */
static const char users_settings_sql[] =
    "SELECT pg_catalog.string_agg(pg_catalog.format('SET LOCAL %s = %s', name,"
    "   pg_catalog.current_setting(name)), '; ')"
    " FROM pg_catalog.unnest('{DateStyle, extra_float_digits, jit}'::pg_catalog.text[]) AS name";

struct haul_set_evaluator
{
    haul_arena arena;
    const haul_expressions *expressions;
    PGconn *connection;
    haul_connection_pool *pool;
    const haul_argument *arguments;
    size_t count; /* of the arguments */
    bool goes_on, has_failed;

    const char *source; /* the FROM clause */
    const char *sql;
    char *restore_sql;

    /* The query's parameters, one for each argument. */
    haul_buffer *arrays;
    const char **values;
    int *lengths, *formats;

    /* The next query takes up to `window` rows from row `next`, whose elements start at `starts`.
     */
    size_t window, next;
    size_t *starts;
    size_t sent; /* how many rows the running query has, or 0 */
};

/* ---- Arguments ---- */

void
haul_argument_rows_reset(haul_argument_rows *rows, haul_piece *piece, size_t argument_count)
{
    if (rows->arrays == NULL)
        rows->arrays = haul_alloc(argument_count, sizeof(haul_buffer));
    rows->array_count = argument_count;
    rows->piece = piece;
    rows->ends.length = rows->skipped = rows->count = 0;
    for (size_t i = 0; i < argument_count; i++)
        rows->arrays[i].length = 0;
}

void
haul_argument_rows_free(haul_argument_rows *rows)
{
    for (size_t i = 0; i < rows->array_count; i++)
        haul_buffer_free(&rows->arrays[i]);
    free(rows->arrays);
    haul_buffer_free(&rows->ends);
}

void
haul_argument_rows_add(haul_argument_rows *rows, size_t argument, const haul_cell *cells,
                       size_t count)
{
    haul_buffer *array = &rows->arrays[argument];

    for (const haul_cell *cell = cells; cell < cells + count; cell++)
    {
        bool is_null = cell->state != HAUL_CELL_VALUE;
        size_t length = is_null ? 0 : cell->length;
        char *room = haul_need(haul_buffer_reserve(array, sizeof(int32_t) + length));

        haul_write_big_endian(room, is_null ? -1 : (int64_t) length, sizeof(int32_t));
        if (length > 0)
            memcpy(room + sizeof(int32_t), cell->data, length);
        array->length += sizeof(int32_t) + length;
    }
}

static bool
is_array(const haul_argument *argument)
{
    return argument->field != HAUL_NO_COLUMN || argument->is_line;
}

/* The offset in an array's elements that lies `count` elements after `start`. */
static size_t
skip_elements(const haul_buffer *array, size_t start, size_t count)
{
    while (count-- > 0)
    {
        int64_t length = haul_read_big_endian(array->data + start, sizeof(int32_t));

        start += sizeof(int32_t) + (length > 0 ? (size_t) length : 0);
    }
    return start;
}

/* Makes the parameters for that many rows from self->next. */
static void
make_parameters(haul_set_evaluator *self, const haul_argument_rows *rows, size_t count)
{
    for (size_t i = 0; i < self->count; i++)
    {
        const int64_t head[ARRAY_HEAD_WORDS] = {
            1, 0, self->arguments[i].is_line ? INT8_OID : TEXT_OID, (int64_t) count, 1};
        const haul_buffer *all = &rows->arrays[i];
        haul_buffer *array = &self->arrays[i];
        char word[sizeof(int32_t)];
        size_t end;

        if (!is_array(&self->arguments[i]))
            continue;
        end = self->next + count == rows->count ? all->length
                                                : skip_elements(all, self->starts[i], count);
        array->length = 0;
        for (size_t w = 0; w < ARRAY_HEAD_WORDS; w++)
        {
            haul_write_big_endian(word, head[w], sizeof(word));
            haul_put(array, word, sizeof(word));
        }
        haul_put(array, all->data + self->starts[i], end - self->starts[i]);
        if (array->length > INT32_MAX)
            haul_throw(HAUL_EXIT_DATA, "field \"%s\" is too long for --set",
                       self->arguments[i].name);
        self->values[i] = array->data;
        self->lengths[i] = (int) array->length;
    }
}

/* ---- The evaluator ---- */

/* In a select list, calls of unnest() run in step, and store no rows as they would in FROM. */
static const char *
make_source(haul_set_evaluator *self)
{
    haul_strings items = {0};

    for (size_t i = 0; i < self->count; i++)
    {
        const haul_argument *argument = &self->arguments[i];
        char *name = haul_double_quoted(argument->name);

        if (is_array(argument))
            haul_arena_push(&self->arena, &items, "pg_catalog.unnest($%zu::pg_catalog.%s[]) AS %s",
                            i + 1, argument->is_line ? "int8" : "text", name);
        else
            haul_arena_push(&self->arena, &items, "$%zu::pg_catalog.text AS %s", i + 1, name);
        free(name);
    }
    return haul_arena_format(&self->arena, "FROM (SELECT %s) AS haul_fields",
                             haul_strings_join(&self->arena, &items, ", "));
}

haul_set_evaluator *
haul_set_evaluator_create(const haul_expressions *expressions, const haul_argument *arguments,
                          size_t count, haul_connection_pool *pool, bool goes_on)
{
    haul_set_evaluator *self = haul_alloc(1, sizeof(*self));
    haul_strings values = {expressions->values, expressions->sets.count};
    haul_arena *arena = &self->arena;

    *self = (haul_set_evaluator){.expressions = expressions,
                                 .connection = expressions->connection,
                                 .pool = pool,
                                 .arguments = arguments,
                                 .count = count,
                                 .goes_on = goes_on,
                                 .window = WIDEST_WINDOW};
    self->arrays = haul_arena_array(arena, count, sizeof(*self->arrays));
    self->values = haul_arena_array(arena, count, sizeof(*self->values));
    self->lengths = haul_arena_array(arena, count, sizeof(*self->lengths));
    self->formats = haul_arena_array(arena, count, sizeof(*self->formats));
    self->starts = haul_arena_array(arena, count, sizeof(*self->starts));
    for (size_t i = 0; i < count; i++)
    {
        self->values[i] = arguments[i].constant;
        self->formats[i] = is_array(&arguments[i]);
    }
    self->source = make_source(self);
    self->sql = haul_arena_format(arena, "SELECT %s %s", haul_strings_join(arena, &values, ", "),
                                  self->source);
    return self;
}

void
haul_set_evaluator_free(haul_set_evaluator *self)
{
    if (self == NULL)
        return;
    for (size_t i = 0; i < self->count; i++)
        haul_buffer_free(&self->arrays[i]);
    haul_arena_free(&self->arena);
    free(self->restore_sql);
    free(self);
}

void
haul_set_evaluator_begin(haul_set_evaluator *self)
{
    haul_connection_pool_each(self->pool, haul_sender_drain);
    haul_progress_activity("computing");
    if (self->restore_sql == NULL)
        self->restore_sql = haul_query_value(self->connection, users_settings_sql, 0);
    haul_run(self->connection, "%s", own_settings_sql);
}

void
haul_set_evaluator_end(haul_set_evaluator *self)
{
    haul_run(self->connection, "%s", self->restore_sql);
}

/* ---- Queries ---- */

/*
 * Sends a query with the current parameters, under a savepoint that is released if it succeeds.
 * The three statements go as a pipeline, so that the server does not wait for us between them.
 */
static void
send_query(haul_set_evaluator *self, const char *sql)
{
    PGconn *connection = self->connection;

    haul_check_libpq(
        connection,
        PQenterPipelineMode(connection) &&
            PQsendQueryParams(connection, "SAVEPOINT " SAVEPOINT, 0, NULL, NULL, NULL, NULL, 0) &&
            PQsendQueryParams(connection, sql, (int) self->count, NULL, self->values, self->lengths,
                              self->formats, /* resultFormat = */ 0) &&
            PQsendQueryParams(connection, "RELEASE " SAVEPOINT, 0, NULL, NULL, NULL, NULL, 0) &&
            PQpipelineSync(connection));
}

/*
 * Whether a row's values may have caused an error.  Beyond what COPY may raise, that is a subquery
 * with several rows, a function in another language, or a value that is parsed as a name or query.
 */
static bool
is_rows_fault(const PGresult *error)
{
    return haul_is_about_a_row(error) || haul_state_is(error, "21 38 42601 42602");
}

/* Waits for the pipeline's next result.  Throws an error that is no row's fault. */
static PGresult *
next_result(haul_set_evaluator *self)
{
    PGconn *connection = self->connection;
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    PGresult *result;

    /* Read even after a timeout: poll() cannot see bytes that TLS has already decrypted. */
    while (PQconsumeInput(connection) && PQisBusy(connection))
        if (poll(&socket, 1, WAIT_CHECK_MILLISECONDS) == 0)
            haul_connection_pool_check_waits(self->pool);
    result = PQgetResult(connection);
    if (PQresultStatus(result) == PGRES_FATAL_ERROR && !is_rows_fault(result))
        haul_throw_server_error(connection, result, "--set");

    /* A NULL follows each statement's result. */
    if (PQresultStatus(result) != PGRES_PIPELINE_SYNC)
        PQclear(PQgetResult(connection));
    return result;
}

/* Returns the query's rows, or rolls back and returns an error that is a row's fault. */
static PGresult *
await_result(haul_set_evaluator *self)
{
    PGconn *connection = self->connection;
    PGresult *result, *release;

    PQclear(haul_check_result(connection, next_result(self)));
    result = next_result(self);
    release = next_result(self);
    PQclear(haul_is_success(result) ? haul_check_result(connection, release) : release);
    PQclear(next_result(self));
    haul_check_libpq(connection, PQexitPipelineMode(connection));
    if (!haul_is_success(result))
        haul_run(connection, "ROLLBACK TO " SAVEPOINT "; RELEASE " SAVEPOINT);
    return result;
}

/* The first expression that fails by itself with the current parameters, or HAUL_NO_COLUMN. */
static int
find_failing_expression(haul_set_evaluator *self)
{
    const haul_expressions *expressions = self->expressions;

    if (expressions->sets.count == 1)
        return 0;
    for (size_t i = 0; i < expressions->sets.count; i++)
    {
        char *sql = haul_string("SELECT %s %s", expressions->values[i], self->source);
        PGresult *result;
        bool fails;

        haul_savepoint_begin(self->connection);
        send_query(self, sql);
        free(sql);
        result = await_result(self);
        fails = !haul_is_success(result);
        PQclear(result);
        haul_savepoint_end(self->connection, /* keep = */ false);
        if (fails)
            return (int) i;
    }
    return HAUL_NO_COLUMN;
}

/* Sends the next window of rows, if any are left to compute. */
static void
send_window(haul_set_evaluator *self, const haul_argument_rows *rows)
{
    self->sent =
        self->has_failed && !self->goes_on ? 0 : haul_min(self->window, rows->count - self->next);
    if (self->sent == 0)
        return;
    make_parameters(self, rows, self->sent);
    send_query(self, self->sql);
}

/* Moves past the rows that were sent. */
static void
advance(haul_set_evaluator *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (is_array(&self->arguments[i]))
            self->starts[i] += self->arrays[i].length - ARRAY_HEAD_WORDS * sizeof(int32_t);
    self->next += self->sent;
}

void
haul_evaluate_start(haul_set_evaluator *self, const haul_argument_rows *rows)
{
    self->next = 0;
    memset(self->starts, 0, self->count * sizeof(*self->starts));
    send_window(self, rows);
    haul_computed_values_begin(rows->piece, (const uint32_t *) rows->ends.data,
                               rows->skipped + rows->count);
}

/* The window halves after a failure and doubles after a success, so it follows the rate of errors.
 */
size_t
haul_evaluate_finish(haul_set_evaluator *self, const haul_argument_rows *rows)
{
    size_t failures = 0;

    for (; self->sent > 0; send_window(self, rows))
    {
        PGresult *result = await_result(self);
        size_t first = rows->skipped + self->next;

        if (haul_is_success(result))
        {
            if ((size_t) PQntuples(result) != self->sent ||
                (size_t) PQnfields(result) != self->expressions->sets.count)
                haul_throw(HAUL_EXIT_USAGE, "--set must give one value for each row");
            haul_computed_values_store(rows->piece, first, result);
            if (self->sent == self->window)
                self->window = haul_min(2 * self->window, WIDEST_WINDOW);
            advance(self);
        }
        else if (self->sent == 1)
        {
            char *message = haul_server_message(self->connection, result);

            haul_computed_values_refuse(rows->piece, first, find_failing_expression(self),
                                        PQresultErrorField(result, PG_DIAG_SQLSTATE), message);
            free(message);
            self->has_failed = true;
            failures++;
            advance(self);
        }
        else
            self->window = self->sent / 2;
        PQclear(result);
    }
    return failures;
}
