/*
 * transfer.c: COPY from an archive or a row source, an archive's INSERTs, and large objects.
 */
#include "cli/restore/transfer.h"

#include "cli/common/progress.h"
#include "cli/db/socket.h"
#include "cli/restore/archive_data.h"

#include <libpq/libpq-fs.h>
#include <stdlib.h>

/* What pg_dump writes after a table's rows.  Without compression, nothing else shows a cut file. */
#define END_OF_ROWS "\\.\n\n\n"
#define END_BYTES (sizeof(END_OF_ROWS) - 1)

typedef struct copier
{
    haul_step_attempt *attempt;
    char last_bytes[END_BYTES];
} copier;

typedef struct inserter
{
    haul_step_attempt *attempt;
    haul_buffer pending; /* the beginning of a statement */
    char open_quote;     /* at the end of that, or 0 */
} inserter;

typedef struct object_writer
{
    PGconn *connection;
    int descriptor; /* or -1 */
} object_writer;

void
haul_attempt_check(haul_step_attempt *attempt, const haul_restore_step *step, PGresult *result)
{
    if (attempt->may_retry && haul_state_is(result, "40P01"))
        attempt->has_deadlocked = true;
    else if (PQresultStatus(result) == PGRES_FATAL_ERROR &&
             PQresultErrorField(result, PG_DIAG_SQLSTATE) == NULL)
    {
        /* After a failed write, libpq reports the loss before it calls the connection bad. */
        haul_throw(HAUL_EXIT_CONNECTION, "%s: %s", haul_step_subject(step),
                   haul_server_message(attempt->request.target, result));
    }
    else if (!haul_is_success(result) && PQresultStatus(result) != PGRES_EMPTY_QUERY)
        haul_throw_server_error(attempt->request.target, result, haul_step_subject(step));
    PQclear(result);
}

/* Takes the results of the statements that were sent, and counts their rows. */
static void
take_results(haul_step_attempt *attempt)
{
    for (PGresult *result; (result = PQgetResult(attempt->request.target)) != NULL;)
    {
        attempt->rows += strtoull(PQcmdTuples(result), NULL, 10);
        haul_attempt_check(attempt, attempt->step, result);
    }
}

static void
put_copy_data(PGconn *connection, const char *data, size_t length)
{
    haul_check_libpq(connection, PQputCopyData(connection, data, (int) length) == 1);
}

void
haul_restore_put_rows(const haul_source_request *request, const char *data, size_t length)
{
    const haul_step_attempt *attempt = (const haul_step_attempt *) request;

    haul_check_failure();
    put_copy_data(request->target, data, length);
    haul_report_table_add(&attempt->step->table->figures, 0, length);
}

/* Counts rows in COPY's text format, if there is a progress line to show them on. */
static uint64_t
count_for_progress(const char *data, size_t length)
{
    uint64_t count = 0;

    if (haul_progress_is_wanted())
        for (const char *at = data; (at = memchr(at, '\n', length - (size_t) (at - data))); at++)
            count++;
    return count;
}

static void
copy_piece(void *context, const char *data, size_t length, size_t stored)
{
    copier *self = context;
    size_t fresh = haul_min(length, END_BYTES);

    memmove(self->last_bytes, self->last_bytes + fresh, END_BYTES - fresh);
    memcpy(self->last_bytes + END_BYTES - fresh, data + length - fresh, fresh);
    put_copy_data(self->attempt->request.target, data, length);
    haul_report_table_add(&self->attempt->step->table->figures, count_for_progress(data, length),
                          stored);
}

static _Noreturn void
throw_cut_short(const haul_step_attempt *attempt)
{
    haul_archive_throw_damaged(
        attempt->plan->archive,
        haul_string("the rows of %s end too early", attempt->step->table->figures.name));
}

static void
copy_from_archive(haul_step_attempt *attempt)
{
    copier self = {.attempt = attempt};

    haul_archive_read_data(attempt->plan->archive, attempt->step->entry,
                           &(haul_archive_sink){.context = &self, .put = copy_piece});
    if (memcmp(self.last_bytes, END_OF_ROWS, END_BYTES) != 0)
        throw_cut_short(attempt);
}

/* Runs the INSERTs that these bytes complete.  pg_dump doubles quotes, and never escapes them. */
static void
insert_piece(void *context, const char *data, size_t length, size_t stored)
{
    inserter *self = context;
    haul_step_attempt *attempt = self->attempt;
    PGconn *connection = attempt->request.target;
    uint64_t rows_before = attempt->rows;
    size_t whole = 0;

    for (size_t i = 0; i < length; i++)
        if (self->open_quote != 0)
            self->open_quote = data[i] == self->open_quote ? 0 : self->open_quote;
        else if (data[i] == '\'' || data[i] == '"')
            self->open_quote = data[i];
        else if (data[i] == ';')
            whole = i + 1;
    if (whole > 0)
    {
        haul_put(&self->pending, data, whole);
        if (!attempt->has_deadlocked)
        {
            haul_check_libpq(connection, PQsendQuery(connection, self->pending.data));
            take_results(attempt);
        }
        self->pending.length = 0;
    }
    haul_put(&self->pending, data + whole, length - whole);
    haul_report_table_add(&attempt->step->table->figures, attempt->rows - rows_before, stored);
}

static void
free_buffer(void *buffer)
{
    haul_buffer_free(buffer);
}

static void
insert_from_archive(haul_step_attempt *attempt)
{
    inserter self = {.attempt = attempt};

    haul_resource_remember(&self.pending, free_buffer);
    haul_put(&self.pending, "", 0);
    haul_archive_read_data(attempt->plan->archive, attempt->step->entry,
                           &(haul_archive_sink){.context = &self, .put = insert_piece});

    /* A blank line follows the last statement. */
    if (strcmp(self.pending.data, "\n\n\n") != 0 && strcmp(self.pending.data, "\n\n") != 0)
        throw_cut_short(attempt);
    haul_resource_release(&self.pending);
}

/* The COPY statement for a step, from malloc. */
static char *
copy_sql(const haul_restore_step *step, bool freezes)
{
    const haul_source_table *source = step->table->source;
    const char *options = source != NULL ? source->copy_options : NULL;
    haul_buffer sql = {0};

    if (source != NULL)
        haul_putf(&sql, "COPY %s %s FROM STDIN", step->table->sql_name, source->columns);
    else
        haul_putf(&sql, "%.*s", (int) strlen(step->entry->copy) - (int) strlen(";\n"),
                  step->entry->copy);
    if (options != NULL)
        haul_putf(&sql, " (%s%s)", options, freezes ? ", FREEZE" : "");
    else if (freezes)
        haul_putf(&sql, " (FREEZE)");
    return sql.data;
}

void
haul_transfer_rows(haul_step_attempt *attempt, bool freezes)
{
    const haul_restore_step *step = attempt->step;
    const haul_row_source *source =
        step->table->source != NULL ? attempt->plan->task->source : NULL;
    PGconn *connection = attempt->request.target;
    uint64_t sent = 0;
    PGresult *result;
    char *sql;

    if (source == NULL && step->entry->copy[0] == '\0')
    {
        insert_from_archive(attempt);
        return;
    }
    sql = copy_sql(step, freezes);
    result = PQexec(connection, sql);
    free(sql);
    if (PQresultStatus(result) != PGRES_COPY_IN)
    {
        haul_attempt_check(attempt, step, result);
        if (!attempt->has_deadlocked)
            throw_cut_short(attempt);
        return;
    }
    PQclear(result);
    haul_widen_socket(connection);
    if (source != NULL)
        sent = source->send_rows(source->context, &attempt->request);
    else
        copy_from_archive(attempt);
    haul_check_libpq(connection, PQputCopyEnd(connection, NULL) == 1);
    take_results(attempt);
    if (source != NULL && !attempt->has_deadlocked && sent != attempt->rows)
        haul_throw(HAUL_EXIT_REFUSED, "%s: %" PRIu64 " rows were sent, but %" PRIu64 " were stored",
                   step->table->figures.name, sent, attempt->rows);
}

static void
close_object(object_writer *self)
{
    if (self->descriptor >= 0)
        haul_check_libpq(self->connection, lo_close(self->connection, self->descriptor) == 0);
}

static void
open_object(void *context, uint32_t oid)
{
    object_writer *self = context;

    close_object(self);
    self->descriptor = lo_open(self->connection, oid, INV_WRITE);
    haul_check_libpq(self->connection, self->descriptor >= 0);
}

static void
write_object(void *context, const char *data, size_t length, size_t stored)
{
    const object_writer *self = context;

    (void) stored;
    haul_check_libpq(self->connection,
                     lo_write(self->connection, self->descriptor, data, length) == (int) length);
}

void
haul_transfer_large_objects(haul_step_attempt *attempt)
{
    object_writer self = {.connection = attempt->request.target, .descriptor = -1};

    haul_archive_read_data(
        attempt->plan->archive, attempt->step->entry,
        &(haul_archive_sink){.context = &self, .put = write_object, .begin_object = open_object});
    close_object(&self);
}
