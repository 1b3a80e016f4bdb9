/*
 * input.c: hands the input to a helper process, and learns its schema.
 *
 * Parquet and Arrow files are read from their end, so an input that is not a plain file is first
 * copied to a temporary one.  That has no name, and so vanishes however the statement ends.
 */
#include "plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PIECE_BYTES ((size_t) 256 << 10)
#define LONGEST_SCHEMA ((size_t) 64 << 20)

static bool
fail_temporary(const haul_host *host, const char *what, haul_error *error)
{
    int cause = errno;

    host->fail(error, HAUL_ERROR_IO, "could not %s a temporary file for the %s input", what,
               arrow_this_dialect.title);
    error->system_errno = cause;
    return false;
}

/* With this name, the server removes the file should it crash before the unlink. */
static int
create_temporary(const haul_setup *setup)
{
    const char *directory =
        setup->temp_directory != NULL ? setup->temp_directory : getenv("TMPDIR");
    char path[PATH_MAX];
    int file;

    (void) snprintf(path, sizeof(path), "%s/pgsql_tmp.pg_haul.XXXXXX",
                    directory != NULL && *directory != '\0' ? directory : "/tmp");
    if ((file = mkostemp(path, O_CLOEXEC)) >= 0)
        (void) unlink(path);
    return file;
}

static bool
write_all(int file, const char *data, size_t length)
{
    while (length > 0)
    {
        ssize_t written = write(file, data, length);

        if (written < 0 && errno != EINTR)
            return false;
        data += written > 0 ? written : 0;
        length -= written > 0 ? (size_t) written : 0;
    }
    return true;
}

static bool
copy_stream(const haul_setup *setup, haul_stream *stream, int file, char *piece, haul_error *error)
{
    uint64_t total = 0;
    size_t held = 0;
    size_t got;

    do
    {
        if (stream->interrupted(stream))
            return setup->host->fail(error, HAUL_ERROR_IO, "reading the input was interrupted");
        if (!stream->read(stream, piece + held, PIECE_BYTES - held, &got, error))
            return false;
        held += got;
        total += got;
        if (setup->temp_limit > 0 && total > setup->temp_limit)
            return setup->host->fail(error, HAUL_ERROR_IO,
                                     "a temporary copy of the %s input exceeds temp_file_limit",
                                     arrow_this_dialect.title);
        if (held < PIECE_BYTES && got > 0)
            continue;
        if (!write_all(file, piece, held))
            return fail_temporary(setup->host, "write", error);
        held = 0;
    } while (got > 0);
    return true;
}

static bool
start_helper(arrow_input *self, const haul_setup *setup, haul_stream *stream, haul_error *error)
{
    const char *const arguments[] = {"read", arrow_this_dialect.name, NULL};
    char *piece;
    int file;
    bool good;

    if (stream->file >= 0)
        return arrow_process_start(&self->process, arguments, stream->file, error);
    if ((file = create_temporary(setup)) < 0)
        return fail_temporary(setup->host, "create", error);
    piece = malloc(PIECE_BYTES + HAUL_PADDING);
    good = piece != NULL ? copy_stream(setup, stream, file, piece, error)
                         : arrow_fail_memory(setup->host, error);
    good = good && arrow_process_start(&self->process, arguments, file, error);
    free(piece);
    close(file);
    return good;
}

bool
arrow_input_open(arrow_input *self, const haul_setup *setup, haul_stream *stream, haul_error *error)
{
    wire_header header;

    self->process.host = setup->host;
    if (!start_helper(self, setup, stream, error) ||
        !arrow_process_listen(&self->process, &header, stream, error))
        return false;
    if (header.word != WIRE_SCHEMA || header.length > LONGEST_SCHEMA)
        return arrow_process_confused(&self->process, error);
    if ((self->schema = malloc(header.length + HAUL_PADDING)) == NULL)
        return arrow_fail_memory(setup->host, error);
    if (!arrow_process_read(&self->process, self->schema, header.length, stream, error))
        return false;
    self->fields = wire_read_schema(self->schema, header.length, &self->field_count);
    return self->fields != NULL || arrow_process_confused(&self->process, error);
}

void
arrow_input_close(arrow_input *self)
{
    arrow_process_stop(&self->process);
    free(self->fields);
    free(self->schema);
}

/* The type that holds a kind's every value.  The first row that is wide enough counts. */
static const struct
{
    wire_kind kind;
    uint32_t widest;
    const char *sql;
} sql_types[] = {
    {WIRE_NULL, 0, "text"},
    {WIRE_BOOL, 0, "boolean"},
    {WIRE_INT, 2, "smallint"},
    {WIRE_INT, 4, "integer"},
    {WIRE_INT, 8, "bigint"},
    {WIRE_UINT, 1, "smallint"},
    {WIRE_UINT, 2, "integer"},
    {WIRE_UINT, 4, "bigint"},
    {WIRE_UINT, 8, "numeric(20,0)"},
    {WIRE_FLOAT, 4, "real"},
    {WIRE_FLOAT, 8, "double precision"},
    {WIRE_DECIMAL, 32, "numeric"},
    {WIRE_STRING, 0, "text"},
    {WIRE_JSON, 0, "jsonb"},
    {WIRE_BINARY, 0, "bytea"},
    {WIRE_FIXED_BINARY, UINT32_MAX, "bytea"},
    {WIRE_UUID, 16, "uuid"},
    {WIRE_DATE, 8, "date"},
    {WIRE_TIME, 8, "time"},
    {WIRE_TIMESTAMP, 8, "timestamp"},
    {WIRE_TIMESTAMPTZ, 8, "timestamptz"},
    {WIRE_DURATION, 8, "interval"},
    {WIRE_INTERVAL, 16, "interval"},
    {WIRE_LIST, 0, "jsonb"},
    {WIRE_MAP, 0, "jsonb"},
    {WIRE_STRUCT, 0, "jsonb"},
};

/* Lists of lists may be ragged, which arrays cannot be; so only a list of scalars is one. */
static bool
describe_column(const haul_host *host, const wire_field *field, haul_schema *schema,
                haul_error *error)
{
    bool is_array = field->type.kind == WIRE_LIST && field[1].type.kind < WIRE_LIST;
    const wire_type *type = &field[is_array].type;
    int named = (int) host->valid_utf8(field->name, field->type.name_size - 1);
    char bounds[32] = "";
    char sql[64];

    if (field->name[named] != '\0')
        return host->fail(error, HAUL_ERROR_DATA, "a column's name is not valid UTF-8");
    if (type->kind == WIRE_DECIMAL)
        (void) snprintf(bounds, sizeof(bounds), "(%d,%d)", type->precision, type->scale);
    for (size_t i = 0; i < wire_lengthof(sql_types); i++)
        if (sql_types[i].kind == type->kind && type->width <= sql_types[i].widest)
        {
            (void) snprintf(sql, sizeof(sql), "%s%s%s", sql_types[i].sql, bounds,
                            is_array ? "[]" : "");
            return schema->add(schema, field->name, sql, error);
        }
    return host->fail(
        error, HAUL_ERROR_UNSUPPORTED, "column \"%.*s\" has an Arrow type that cannot be loaded",
        (int) host->valid_utf8(field->name, named < 100 ? (size_t) named : 100), field->name);
}

bool
arrow_describe(const haul_setup *setup, haul_stream *stream, haul_schema *schema, haul_error *error)
{
    arrow_input input = {0};
    bool good = arrow_process_is_installed(setup->host, error) &&
                arrow_input_open(&input, setup, stream, error);

    for (size_t i = 0; good && i < input.field_count; i += 1 + input.fields[i].type.descendants)
        good = describe_column(setup->host, &input.fields[i], schema, error);
    arrow_input_close(&input);
    return good;
}
