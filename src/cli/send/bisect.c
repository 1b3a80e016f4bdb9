/*
 * bisect.c: sends statements under a savepoint, and keeps their chunks until they have succeeded.
 * The kept chunks are the backlog.  Statements grow while the server refuses nothing, because the
 * extension needs megabytes to reach its speed.
 *
 * After a failure the chunks go again one by one, and then ever fewer rows, led by the line in the
 * error if there is one (a foreign key or a remote server gives none).  A row is only called bad
 * once it has failed by itself, with all the good rows before it in place.
 */
#include "cli/send/bisect.h"

#include "cli/send/precheck.h"

#include <stdlib.h>

/* More rows than any chunk has. */
#define WIDEST_WINDOW ((size_t) 1 << 30)

/* For the backlogs of all senders: half for chunks that are sent, and half for those that wait. */
#define BACKLOG_BYTES ((size_t) 32 << 20)

/* The first value of clean_bytes: a load starts as though this much had been accepted. */
#define TRUSTED_BYTES ((size_t) 8 << 20)

struct haul_bisector
{
    haul_account *account;
    haul_copy_stream *stream;
    haul_encoder encoder;
    bool has_savepoint;

    /*
     * backlog[0, sent) have been sent since the savepoint, and backlog[sent, count) wait to be
     * sent.  No row of either is counted yet.  backlog[count, slots) are spent chunks, kept for
     * their memory.
     */
    haul_encoded_chunk *backlog;
    size_t sent;       /* how many have gone to the server since the savepoint */
    size_t count;      /* how many are not yet accounted for */
    size_t slots;      /* how many there are in all */
    size_t most_bytes; /* this sender's share of BACKLOG_BYTES */

    size_t clean_bytes; /* of the chunks since the server last refused a row */
    bool holds_back;    /* chunks wait, so that they can be prechecked together */

    /* The line of the latest refusal or, if unknown, the last line sent before it; or 0. */
    uint64_t suspect_line;

    size_t window; /* how many rows of one chunk to try at once */
};

haul_bisector *
haul_bisector_create(haul_account *account)
{
    haul_bisector *self = haul_alloc(1, sizeof(*self));

    *self = (haul_bisector){.account = account,
                            .stream = &account->stream,
                            .most_bytes = BACKLOG_BYTES / account->sender_count,
                            .clean_bytes = TRUSTED_BYTES,
                            .window = WIDEST_WINDOW};
    return self;
}

void
haul_bisector_free(haul_bisector *self)
{
    for (size_t i = 0; i < self->slots; i++)
        haul_encoded_chunk_free(&self->backlog[i]);
    haul_encoder_free(&self->encoder);
    free(self->backlog);
    free(self);
}

/* ---- The backlog ---- */

/* The memory of the backlog's chunks [from, to). */
static size_t
backlog_bytes(const haul_bisector *self, size_t from, size_t to)
{
    size_t bytes = 0;

    for (size_t i = from; i < to; i++)
        bytes += haul_encoded_chunk_bytes(&self->backlog[i]);
    return bytes;
}

/* Moves a chunk to the end of the backlog, and leaves a spent one in its place. */
static void
backlog_add(haul_bisector *self, haul_encoded_chunk *chunk)
{
    if (self->count == self->slots)
    {
        self->backlog = haul_resize(self->backlog, self->slots + 1, sizeof(*chunk));
        self->backlog[self->slots++] = (haul_encoded_chunk){0};
    }
    haul_encoded_chunk_swap(&self->backlog[self->count++], chunk);
}

/* Drops that many of the oldest chunks.  Their memory is kept as far as most_bytes allows. */
static void
backlog_drop(haul_bisector *self, size_t count)
{
    haul_assert(count <= self->count);
    self->count -= count;
    for (size_t i = 0; i < self->count; i++)
        haul_encoded_chunk_swap(&self->backlog[i], &self->backlog[i + count]);
    while (self->slots > self->count && backlog_bytes(self, 0, self->slots) > self->most_bytes)
        haul_encoded_chunk_free(&self->backlog[--self->slots]);
}

/* ---- The savepoint ---- */

/* Returns statements, which the caller must run, that move the savepoint past all that was sent. */
static const char *
renew_savepoint(haul_bisector *self)
{
    bool had_one = self->has_savepoint;

    self->has_savepoint = true;
    return had_one ? "RELEASE pg_haul; SAVEPOINT pg_haul; " : "SAVEPOINT pg_haul; ";
}

/*
 * Rolls back to the savepoint and clears the stream's totals, or throws if no row is to blame for
 * the error.
 */
static void
roll_back(haul_bisector *self, const PGresult *error)
{
    if (!haul_is_about_a_row(error))
        haul_account_throw(self->account, error);
    self->stream->totals = (haul_copy_totals){0};
    self->clean_bytes = 0;
    haul_run(self->stream->connection, "ROLLBACK TO pg_haul");
}

/* Runs haul_precheck() under a new savepoint.  If the question fails, COPY judges the values. */
static void
precheck(haul_bisector *self, haul_encoded_chunk *chunks, size_t count)
{
    PGconn *connection = self->stream->connection;

    haul_run(connection, "%s", renew_savepoint(self));
    if (!haul_precheck(connection, chunks, count, &self->encoder))
        haul_run(connection, "ROLLBACK TO pg_haul");
}

/* ---- One chunk ---- */

/*
 * Sends rows [from, to) by themselves.  Returns NULL, or the error for which they are rolled back.
 */
static PGresult *
try_rows(haul_bisector *self, const haul_encoded_chunk *chunk, size_t from, size_t to)
{
    PGresult *error;

    self->stream->before_next = renew_savepoint(self);
    error = haul_copy_stream_send(self->stream, chunk, from, to);
    if (error == NULL)
        error = haul_copy_stream_end(self->stream);
    if (error == NULL)
        haul_account_copied(self->account);
    else
        roll_back(self, error);
    return error;
}

/* The chunk's first row at or after that line; past its rows if the line is outside the chunk. */
static size_t
row_on_line(const haul_encoded_chunk *chunk, uint64_t line)
{
    return line > chunk->lines_before ? haul_encoded_chunk_row_at(chunk, line) : SIZE_MAX;
}

/*
 * Sends and accounts for the rows of a prechecked chunk, in statements of its own.  Each statement
 * takes a window of rows, but stops before a suspect row, which goes alone.  The window doubles
 * after a success, and after a failure shrinks to the row that the error names, or else by half.
 */
static void
bisect_chunk(haul_bisector *self, haul_encoded_chunk *chunk)
{
    size_t suspect = row_on_line(chunk, self->suspect_line);

    self->clean_bytes += haul_encoded_chunk_bytes(chunk);
    for (size_t from = chunk->from; from < chunk->to;)
    {
        size_t end = haul_min(chunk->to, from + self->window);
        PGresult *error = NULL;

        if (chunk->rows[from].state != HAUL_SPAN_GOOD || suspect == from)
            end = from + 1;
        else if (suspect > from && suspect < end)
            end = suspect;
        if (chunk->rows[from].state == HAUL_SPAN_GOOD)
            error = try_rows(self, chunk, from, end);

        if (error == NULL)
        {
            haul_account_unsent(self->account, chunk, from, end);
            if (end - from == self->window)
                self->window = haul_min(2 * self->window, WIDEST_WINDOW);
            from = end;
        }
        else if (chunk->precheck_later.length > 0 && haul_state_is(error, "22"))
        {
            /* A value was refused (data_exception), so the many unconverted ones may be bad too. */
            haul_put(&chunk->precheck_now, chunk->precheck_later.data,
                     chunk->precheck_later.length);
            chunk->precheck_later.length = 0;
            precheck(self, chunk, 1);
        }
        else if (end - from == 1)
        {
            haul_row_error why = haul_explain_row_error(self->stream->connection, error);

            haul_account_reject(self->account, chunk, from, why);
            haul_row_error_free(&why);
            haul_account_unsent(self->account, chunk, from, end);
            from = end;
        }
        else
        {
            suspect = row_on_line(chunk, haul_copy_stream_error_line(self->stream, error));
            self->window = suspect >= from && suspect < end ? suspect - from + 1 : (end - from) / 2;
        }
        PQclear(error);
    }
}

/* ---- Many chunks at once ---- */

/*
 * How many bytes of chunks to send under one savepoint.  This is at most half of what the server
 * has accepted since its last refusal, which bounds the work that the next refusal wastes.
 */
static size_t
savepoint_budget(const haul_bisector *self)
{
    return haul_min(self->clean_bytes, self->most_bytes) / 2;
}

/*
 * Rolls back the chunks that were sent, and clears `error`.  The chunks wait in the backlog again,
 * and those up to the new suspect_line will go through bisect_chunk() one by one.
 */
static void
unsend_chunks(haul_bisector *self, PGresult *error)
{
    const haul_encoded_chunk *last = &self->backlog[self->sent - 1];
    uint64_t line = haul_copy_stream_error_line(self->stream, error);

    roll_back(self, error);
    PQclear(error);
    self->suspect_line = line > 0 ? line : haul_encoded_chunk_line(last, last->to - 1);
    self->sent = 0;
}

/* Ends the statement and, unless it failed, accounts for the chunks that were sent. */
static void
end_statement(haul_bisector *self)
{
    PGresult *error = haul_copy_stream_end(self->stream);

    if (error != NULL)
    {
        unsend_chunks(self, error);
        return;
    }
    haul_account_copied(self->account);
    for (haul_encoded_chunk *chunk = self->backlog; chunk < self->backlog + self->sent; chunk++)
        haul_account_unsent(self->account, chunk, chunk->from, chunk->to);
    self->clean_bytes += backlog_bytes(self, 0, self->sent);
    backlog_drop(self, self->sent);
    self->sent = 0;
}

/* Adds the first waiting chunk to the open statement, or begins one under a new savepoint. */
static void
send_next_chunk(haul_bisector *self)
{
    const haul_encoded_chunk *chunk = &self->backlog[self->sent];
    PGresult *error;

    if (self->sent++ == 0)
        self->stream->before_next = renew_savepoint(self);
    if ((error = haul_copy_stream_send(self->stream, chunk, chunk->from, chunk->to)) != NULL)
        unsend_chunks(self, error);
}

/* Whether the oldest chunk may begin a statement that others join. */
static bool
may_begin_statement(const haul_bisector *self, const haul_encoded_chunk *chunk)
{
    return chunk->rows[chunk->from].state == HAUL_SPAN_GOOD &&
           haul_encoded_chunk_line(chunk, chunk->from) > self->suspect_line &&
           2 * haul_encoded_chunk_bytes(chunk) <= savepoint_budget(self);
}

/*
 * Does the next thing for a backlog that is not empty: ends the statement, prechecks, sends one
 * more chunk, or bisects the oldest chunk.  A precheck can run only between statements.
 */
static void
advance(haul_bisector *self)
{
    haul_encoded_chunk *next = &self->backlog[self->sent];

    haul_assert(self->count > 0 && self->sent <= self->count);
    if (self->sent > 0 && (self->sent == self->count || next->precheck_now.length > 0 ||
                           backlog_bytes(self, 0, self->sent + 1) > savepoint_budget(self)))
        end_statement(self);
    else if (next->precheck_now.length > 0)
        precheck(self, next, self->count);
    else if (self->sent > 0 || may_begin_statement(self, next))
        send_next_chunk(self);
    else
    {
        bisect_chunk(self, next);
        backlog_drop(self, 1);
    }
}

/* Sends and accounts for all the chunks of the backlog. */
static void
empty_backlog(haul_bisector *self)
{
    while (self->count > 0)
        advance(self);
    self->suspect_line = 0;
}

void
haul_bisector_send(haul_bisector *self, haul_encoded_chunk *chunk)
{
    /* The caller stops within this chunk to commit or to fail, so it cannot join the backlog. */
    if (chunk->to < chunk->row_count)
    {
        empty_backlog(self);
        if (chunk->precheck_now.length > 0)
            precheck(self, chunk, 1);
        bisect_chunk(self, chunk);
        return;
    }
    self->holds_back |= chunk->precheck_now.length > 0;
    backlog_add(self, chunk);
    while (backlog_bytes(self, self->sent, self->count) >
           (self->holds_back ? savepoint_budget(self) : 0))
        advance(self);
}

void
haul_bisector_drain(haul_bisector *self)
{
    empty_backlog(self);
    haul_encoder_free(&self->encoder);
    if (self->has_savepoint)
        haul_run(self->stream->connection, "RELEASE pg_haul");
    self->has_savepoint = false;
}
