/*
 * sorted_rows.c: merges the connections' rows by their keys.
 *
 * Keys are compared as the wire has them.  That is their bytes in binary, and hexadecimal digits
 * in text, which sort in the same order.
 */
#include "cli/commands/dump/sorted_rows.h"

#include "core/format/binary.h"

#include <stdlib.h>

/* What COPY's text format puts before the digits of a bytea. */
#define HEX_PREFIX "\\\\x"

/* Whether the rest of a message is the trailer of the binary format. */
static bool
is_trailer(const haul_sorted_rows *self, const haul_sorted_copy *copy)
{
    return self->encoder->wire == HAUL_DUMP_BINARY &&
           haul_read_big_endian(copy->message + copy->offset, sizeof(int16_t)) < 0;
}

/* Waits until the copy's offset is at a row.  Returns false if the COPY has ended. */
static bool
await_row(haul_sorted_rows *self, haul_sorted_copy *copy)
{
    while (copy->connection != NULL && (copy->offset == copy->length || is_trailer(self, copy)))
    {
        int length;

        PQfreemem(copy->message);
        length = PQgetCopyData(copy->connection, &copy->message, /* async = */ false);
        haul_check_libpq(copy->connection, length >= -1);
        if (length == -1)
        {
            self->row_count += haul_copy_count(copy->connection);
            copy->connection = NULL;
            break;
        }
        copy->length = (size_t) length;
        copy->offset = haul_min(copy->header_left, copy->length);
        copy->header_left -= copy->offset;
    }
    return copy->connection != NULL;
}

/* The key of the row at a copy's offset, as the wire has it.  The result owns no memory. */
static haul_buffer
key_field(const haul_sorted_rows *self, const haul_sorted_copy *copy)
{
    char *row = copy->message + copy->offset;

    if (self->encoder->wire == HAUL_DUMP_BINARY)
        return (haul_buffer){row + sizeof(int16_t) + sizeof(int32_t),
                             (size_t) haul_read_big_endian(row + sizeof(int16_t), sizeof(int32_t))};
    row += strlen(HEX_PREFIX);
    return (haul_buffer){row, strcspn(row, "\t")};
}

static int
compare_fields(haul_buffer a, haul_buffer b)
{
    int order = memcmp(a.data, b.data, haul_min(a.length, b.length));

    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

void
haul_sorted_rows_open(haul_sorted_rows *self, const haul_export *export,
                      const haul_dump_encoder *encoder)
{
    *self = (haul_sorted_rows){.encoder = encoder, .copy_count = export->connection_count};
    for (size_t i = 0; i < self->copy_count; i++)
        self->copies[i] = (haul_sorted_copy){
            .connection = export->connections[i],
            .header_left = encoder->wire == HAUL_DUMP_BINARY ? BINARY_HEADER_LENGTH : 0};
}

bool
haul_sorted_rows_next_key(haul_sorted_rows *self)
{
    haul_buffer least = {0};

    for (haul_sorted_copy *copy = self->copies; copy < self->copies + self->copy_count; copy++)
        if (await_row(self, copy) &&
            (least.data == NULL || compare_fields(key_field(self, copy), least) < 0))
            least = key_field(self, copy);
    if (least.data == NULL)
        return false;

    self->current = self->field.length = self->key.length = 0;
    haul_put(&self->field, least.data, least.length);
    if (self->encoder->wire == HAUL_DUMP_BINARY)
        haul_put(&self->key, least.data, least.length);
    else
        for (const char *digits = least.data; digits < least.data + least.length; digits += 2)
            haul_put(&self->key,
                     &(char){(char) strtol((char[]){digits[0], digits[1], '\0'}, NULL, 16)}, 1);
    return true;
}

const char *
haul_sorted_rows_next(haul_sorted_rows *self, size_t *length)
{
    for (; self->current < self->copy_count; self->current++)
    {
        haul_sorted_copy *copy = &self->copies[self->current];

        if (await_row(self, copy) && compare_fields(key_field(self, copy), self->field) == 0)
        {
            const char *row = copy->message + copy->offset;

            *length = haul_dump_row_length(self->encoder, row, copy->length - copy->offset);
            copy->offset += *length;
            return row;
        }
    }
    return NULL;
}

void
haul_sorted_rows_free(haul_sorted_rows *self)
{
    for (size_t i = 0; i < self->copy_count; i++)
        PQfreemem(self->copies[i].message);
    haul_buffer_free(&self->field);
    haul_buffer_free(&self->key);
}
