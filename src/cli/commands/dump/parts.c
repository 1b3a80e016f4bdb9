/*
 * parts.c: names a table's files, and begins the next when one is full.
 *
 * Each file is whole by itself, since each has a state of the format's writer to begin and finish
 * it.  The first file has the encoder's state, which also encodes the rows of all the others.
 */
#include "cli/commands/dump/parts.h"

#include <inttypes.h>
#include <stdlib.h>

/* What a part keeps free: for a byte-order mark, a trailer, and what disambiguate.c may add. */
#define SPARE_BYTES 80

/* Creates the next file of the current subfolder, unless the target has one file already. */
static haul_atomic_file *
open_output(haul_dump_parts *self)
{
    const haul_dump_target *target = self->target;
    haul_atomic_file *output;
    char *name;

    if (target->output != NULL)
        return target->output;
    if (!haul_dump_has_parts(target->layout))
        return haul_dump_folder_add_file(target->folder, target->name);
    name = haul_string("%spart-%05" PRIu64 "%s", self->subfolder.data, self->next_number++,
                       target->layout->suffix);
    output = haul_dump_folder_add_file(target->folder, name);
    free(name);
    return output;
}

/* Opens one more state of the format's writer.  It sets the forms of its columns, hence a copy. */
static void *
open_state(haul_dump_parts *self)
{
    const haul_dump_encoder *encoder = self->encoder;
    size_t count = encoder->setup.column_count;
    haul_error error = {0};
    void *state;

    if (self->setup.columns == NULL)
    {
        haul_column *columns = haul_alloc(count, sizeof(*columns));

        self->setup = encoder->setup;
        self->setup.columns = memcpy(columns, encoder->setup.columns, count * sizeof(*columns));
    }
    if ((state = encoder->format->writer->open(&self->setup, &error)) == NULL)
        haul_throw_error(&error, encoder->format->name);
    return state;
}

static void
begin_file(haul_dump_parts *self)
{
    haul_file_writer *file = &self->file;

    file->encoder = self->encoder;
    file->target = self->target;
    file->state = self->target->files++ == 0 ? self->encoder->writer : open_state(self);
    file->output = open_output(self);
    self->size = haul_file_writer_begin(file) + SPARE_BYTES;
}

/* Lets go of the current file, if there is one. */
static void
release_file(haul_dump_parts *self)
{
    haul_file_writer *file = &self->file;

    if (file->state != NULL && file->state != self->encoder->writer)
        self->encoder->format->writer->close(file->state);
    if (file->output != NULL && file->output != self->target->output)
        haul_atomic_file_discard(file->output);
    haul_file_writer_free(file);
}

void
haul_dump_parts_finish(haul_dump_parts *self)
{
    haul_file_writer *file = &self->file;

    haul_file_writer_finish(file);
    if (file->output != self->target->output)
        haul_atomic_file_publish(file->output);
    file->output = NULL;
    release_file(self);
}

/* Makes the folders of a path that the current subfolder does not have, and moves to that path. */
static void
enter_subfolder(haul_dump_parts *self, const char *partition)
{
    const char *table = self->target->name;
    char *path =
        haul_string("%s%s%s", table != NULL ? table : "", table != NULL ? "/" : "", partition);
    haul_buffer *current = &self->subfolder;

    for (char *slash = path; (slash = strchr(slash, '/')) != NULL; slash++)
        if (current->length == 0 || strncmp(path, current->data, (size_t) (slash - path) + 1) != 0)
        {
            *slash = '\0';
            haul_dump_folder_add_subfolder(self->target->folder, path);
            *slash = '/';
        }
    current->length = 0;
    haul_put(current, path, strlen(path));
    self->next_number = 0;
    free(path);
}

void
haul_dump_parts_begin(haul_dump_parts *self, const char *partition)
{
    if (self->file.output != NULL)
        haul_dump_parts_finish(self);
    if (haul_dump_has_parts(self->target->layout))
        enter_subfolder(self, partition);
    begin_file(self);
}

/* A format that lays rows out by column gives them all one end, and they then stay together. */
void
haul_dump_parts_add(haul_dump_parts *self, haul_buffer *rows, const haul_buffer *ends)
{
    const uint32_t *end = (const uint32_t *) ends->data;
    size_t from = 0; /* where the rows that are not yet written start */
    size_t at = 0;   /* where the next row starts */

    for (size_t i = 0; i < ends->length / sizeof(*end); at = end[i++])
    {
        size_t size = haul_file_writer_measure(&self->file, rows->data + at, end[i] - at);

        if (size > 0 && self->size + size > self->target->layout->split_bytes &&
            (self->file.has_rows || at > from))
        {
            haul_file_writer_add(&self->file, rows, from, at);
            haul_dump_parts_finish(self);
            begin_file(self);
            from = at;
        }
        self->size += size;
    }
    haul_file_writer_add(&self->file, rows, from, rows->length);
}

void
haul_dump_parts_free(haul_dump_parts *self)
{
    release_file(self);
    haul_buffer_free(&self->subfolder);
    free(self->setup.columns);
}
