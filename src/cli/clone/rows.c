/*
 * rows.c: streams and hashes the output of COPY TO.
 *
 * Rows are hashed here and not in SQL, so that the hash owes nothing to either server's version,
 * byte order or encoding.  They are hashed as text, because a value that the target had misread in
 * binary would be sent back as the same bytes.
 */
#include "cli/clone/rows.h"

#include "cli/clone/source.h"
#include "cli/db/large_messages.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>

/* A stock server sends one message for each row.  Those are gathered into chunks of this size. */
#define CHUNK_BYTES ((size_t) 128 << 10)

/* A message of this size is passed on as it is. */
#define LARGE_MESSAGE_BYTES (CHUNK_BYTES / 4)

/* One COPY TO. */
typedef struct copy_out
{
    PGconn *connection;
    const haul_clone_table *table;
    const char *subject;
    char *message; /* from libpq */
    size_t length;
    uint64_t rows; /* as the server counts them, once the COPY has ended */
} copy_out;

static void
release_message(void *resource)
{
    PQfreemem(((copy_out *) resource)->message);
}

static _Noreturn void
throw_copy_error(const copy_out *copy, const PGresult *result)
{
    haul_throw_server_error(copy->connection, result,
                            haul_resource_keep(haul_string("could not read %s in %s",
                                                           copy->table->sql_name, copy->subject)));
}

/*
 * Starts the COPY of one part of the table.  The last range of blocks is open, as the table may
 * have grown since it was measured.
 */
static void
start_copy(copy_out *copy, size_t part, size_t part_count, bool is_binary)
{
    const haul_clone_table *table = copy->table;
    haul_buffer sql = {0};
    PGresult *result;

    haul_ask_for_large_messages(copy->connection);
    haul_putf(&sql, "COPY ");
    if (part_count == 1 && table->kind == HAUL_CLONE_ORDINARY && *table->columns != '\0')
        haul_putf(&sql, "%s (%s)", table->sql_name, table->columns);
    else
    {
        haul_putf(&sql, "(SELECT %s FROM %s %s\n", table->columns, table->own_rows,
                  table->condition);
        if (part_count > 1)
            haul_putf(&sql, "WHERE ctid >= '(%" PRIu64 ",0)'", table->blocks * part / part_count);
        if (part + 1 < part_count)
            haul_putf(&sql, " AND ctid < '(%" PRIu64 ",0)'",
                      table->blocks * (part + 1) / part_count);
        haul_putf(&sql, ")");
    }
    result = haul_exec(copy->connection, "%s TO STDOUT (FORMAT %s)", sql.data,
                       is_binary ? "binary" : "text");
    haul_buffer_free(&sql);
    if (PQresultStatus(result) != PGRES_COPY_OUT)
        throw_copy_error(copy, result);
    PQclear(result);
    haul_resource_remember(copy, release_message);
}

/*
 * Waits for the next message, which has one or more whole rows.  Returns false when the COPY has
 * ended.  Another job's failure ends the wait by cancelling the statement.
 */
static bool
next_message(copy_out *copy)
{
    PGresult *result;
    int length;

    PQfreemem(copy->message);
    length = PQgetCopyData(copy->connection, &copy->message, /* async = */ false);
    if (length > 0)
    {
        copy->length = (size_t) length;
        return true;
    }

    /* -1 is the end of the data, and the result says whether that was all. */
    result = length == -1 ? PQgetResult(copy->connection) : NULL;
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        throw_copy_error(copy, result);
    copy->rows = haul_take_count(result);
    haul_resource_release(copy);
    return false;
}

uint64_t
haul_clone_stream_rows(PGconn *source, const haul_clone_table *table, size_t part,
                       size_t part_count, haul_clone_sink *sink, const void *owner)
{
    copy_out copy = {.connection = source, .table = table, .subject = "the source"};
    char *chunk = haul_resource_keep(haul_alloc(CHUNK_BYTES, 1));
    size_t filled = 0;

    start_copy(&copy, part, part_count, table->is_binary);
    while (next_message(&copy))
    {
        bool is_large = copy.length >= LARGE_MESSAGE_BYTES;

        if (filled > 0 && (is_large || filled + copy.length > CHUNK_BYTES))
        {
            sink(owner, chunk, filled);
            filled = 0;
        }
        if (is_large)
            sink(owner, copy.message, copy.length);
        else
        {
            memcpy(chunk + filled, copy.message, copy.length);
            filled += copy.length;
        }
    }
    if (filled > 0)
        sink(owner, chunk, filled);
    haul_resource_release(chunk);
    return copy.rows;
}

/* ---- Hashing ---- */

/* A hash of a table's rows that does not depend on their order. */
typedef struct table_hash
{
    uint64_t rows;
    uint64_t sums[4]; /* of the four words of each row's SHA-256 */
} table_hash;

static void
free_context(void *context)
{
    EVP_MD_CTX_free(context);
}

static void
check_openssl(bool succeeded)
{
    if (!succeeded)
        haul_throw(HAUL_EXIT_FAILED, "could not compute a SHA-256 hash");
}

/* Adds the rows of a message to a hash.  In COPY's text, only a row's end is a bare newline. */
static void
add_rows(table_hash *hash, EVP_MD_CTX *context, const char *rows, size_t length)
{
    for (const char *end = rows + length, *newline; rows < end; rows = newline + 1)
    {
        uint64_t digest[haul_lengthof(hash->sums)];

        newline = memchr(rows, '\n', (size_t) (end - rows));
        if (newline == NULL)
            haul_throw(HAUL_EXIT_FAILED, "a message of COPY ends in the middle of a row");
        check_openssl(EVP_DigestInit_ex(context, NULL, NULL) == 1 &&
                      EVP_DigestUpdate(context, rows, (size_t) (newline - rows)) == 1 &&
                      EVP_DigestFinal_ex(context, (unsigned char *) digest, NULL) == 1);
        for (size_t i = 0; i < haul_lengthof(digest); i++)
            hash->sums[i] += digest[i];
    }
}

static table_hash
hash_rows(PGconn *connection, const haul_clone_table *table, const char *subject)
{
    copy_out copy = {.connection = connection, .table = table, .subject = subject};
    bool is_idle = PQtransactionStatus(connection) == PQTRANS_IDLE;
    EVP_MD_CTX *context = haul_need(EVP_MD_CTX_new());
    table_hash hash = {0};

    haul_resource_remember(context, free_context);
    check_openssl(EVP_DigestInit_ex(context, EVP_sha256(), NULL) == 1);
    haul_run(connection, "%s;" HAUL_CLONE_OUTPUT_SQL "SET LOCAL lc_monetary = 'C'",
             is_idle ? "BEGIN" : "SAVEPOINT pg_haul_hash");
    start_copy(&copy, 0, 1, /* is_binary = */ false);
    while (next_message(&copy))
        add_rows(&hash, context, copy.message, copy.length);
    hash.rows = copy.rows;
    haul_run(connection, "%s",
             is_idle ? "ROLLBACK" : "ROLLBACK TO pg_haul_hash; RELEASE pg_haul_hash");
    haul_resource_release(context);
    return hash;
}

bool
haul_clone_rows_are_equal(PGconn *source, PGconn *target, const haul_clone_table *table)
{
    table_hash wanted = hash_rows(source, table, "the source");
    table_hash found = hash_rows(target, table, "the target");

    return memcmp(&wanted, &found, sizeof(wanted)) == 0;
}

void
haul_clone_verify_rows(PGconn *source, PGconn *target, const haul_clone_table *table)
{
    if (!haul_clone_rows_are_equal(source, target, table))
        haul_throw(HAUL_EXIT_REFUSED, "the rows of %s in the target differ from the source's",
                   table->sql_name);
}
