/*
 * fuzz_sniff.c: the command's reading of a file, for a new table or a given one.  The first byte
 * chooses that and the options.  Restored, the rows of a plain file must be its own last bytes.
 */
#include "fuzz.h"

#include "cli/input/file_reader.h"
#include "cli/input/transcode.h"
#include "cli/schema/inferred_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const haul_column columns[] = {{"a", "integer", .type = HAUL_TYPE_INT4},
                                      {"b", "numeric", .type = HAUL_TYPE_NUMERIC},
                                      {"c", "date", .type = HAUL_TYPE_DATE},
                                      {"d", "text", .type = HAUL_TYPE_TEXT}};

static void
restore_chunk(haul_row_reader *reader, const haul_chunk *chunk, haul_buffer *restored)
{
    haul_batch *batch = haul_batch_create(reader->setup.column_count, 3);
    haul_row_walk walk = haul_row_reader_walk(reader, chunk);

    while (walk.chunk.offset < chunk->length)
    {
        size_t start = walk.chunk.offset;
        haul_rows_report report;
        haul_rows_end end = reader->routine->rows(reader, &walk, batch, &report);

        FUZZ_CHECK(walk.chunk.offset > start);
        for (size_t row = 0; row < batch->rows + (end != HAUL_ROWS_GOOD); row++)
        {
            FUZZ_CHECK(reader->routine->restore(reader, chunk->data + start,
                                                batch->row_end[row] - start, restored));
            start = batch->row_end[row];
        }
    }
    haul_batch_free(batch);
}

static bool
is_plain(const haul_file_profile *profile, const char *data, size_t size)
{
    return profile->delimited && profile->compression == HAUL_COMPRESSION_NONE && size > 0 &&
           profile->options->comment == NULL && !profile->options->splits_at_spaces &&
           data[size - 1] == '\n' && memchr(data, '\r', size) == NULL &&
           memchr(data, HAUL_UNDECODED, size) == NULL && profile->options->footer.lines == 0 &&
           strncmp(profile->charset.name, "UTF-16", 6) != 0 && profile->charset.mark_length != 4;
}

static void
read_all(haul_row_reader *reader, const char *data, size_t size)
{
    const haul_file_profile *profile = ((haul_file_reader *) reader)->profile;
    haul_piece piece = {0};
    haul_buffer restored = {0};

    while (reader->format->reader->cut != NULL && piece.ending == HAUL_ENDING_NONE &&
           haul_row_reader_next_chunk(reader, &piece, 16, true) &&
           piece.ending <= HAUL_ENDING_INPUT)
        restore_chunk(reader, &piece.chunk, &restored);
    if (is_plain(profile, data, size) && piece.ending == HAUL_ENDING_INPUT && restored.length > 0 &&
        profile->dialect.csv)
        FUZZ_CHECK(restored.length <= size &&
                   memcmp(restored.data, data + size - restored.length, restored.length) == 0);
    haul_buffer_free(&restored);
    haul_buffer_free(&piece.buffer);
}

/* One input of the fuzzer, and what has been opened for it. */
typedef struct trial
{
    const char *path;
    const haul_file_options *options;
    uint8_t choice;
    haul_strings paths; /* just `path`, for as long as the table */
    haul_inferred_table *table;
    haul_row_reader *reader;
} trial;

static void
open_reader(void *argument)
{
    trial *self = argument;
    haul_column_list target = {columns, NULL, 1 + self->choice % 4U};

    if ((self->choice & 4) == 0)
    {
        self->reader = haul_open_file(self->path, self->options, &target);
        return;
    }
    self->paths = (haul_strings){&self->path, 1};
    self->table = haul_infer_table(&(haul_table_basis){
        .paths = &self->paths, .options = self->options, .tolerant = self->choice & 1});
    free(haul_inferred_table_sql(self->table, "t"));
    target = haul_inferred_table_columns(self->table);
    self->reader = haul_inferred_table_open(self->table, 0, &target);
}

/* After this second byte, the third chooses more options. */
#define DIALECT_FOLLOWS 0xF5

static void
choose_dialect(haul_file_options *options, uint8_t choice)
{
    options->separator = choice % 4 == 1 ? "||" : NULL;
    options->splits_at_spaces = choice % 4 == 2;
    for (; choice % 4 == 3 && options->width_count < 4; options->no_quote = true)
        options->widths[options->width_count++] = 2;
    options->delimiter = choice % 4 > 0 ? HAUL_FIELD_BREAK : '\0';
    options->comment = choice & 4 ? "#" : NULL;
    options->ignores_extra = choice & 8 ? HAUL_YES : HAUL_DETECT;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);
    haul_file_options options = {.strict = (choice & 0x18) == 0x18,
                                 .no_quote = (choice & 0x18) == 0x10,
                                 .columns = (choice & 0x18) == 0x08 ? "a,-,c" : NULL,
                                 .pad_short_rows = (choice & 0x82) == 0x82,
                                 .skip.lines = choice >> 5 & 1,
                                 .footer.lines = choice >> 6 & 1,
                                 .nulls = {"NA"},
                                 .null_count = choice >> 7};
    int file = memfd_create("input", 0);
    char path[32];
    trial self = {path, &options, choice};
    haul_failure failure = {0};

    if (size > 1 && data[0] == DIALECT_FOLLOWS)
    {
        (void) fuzz_take(&data, &size);
        choose_dialect(&options, fuzz_take(&data, &size));
    }
    FUZZ_CHECK(file >= 0 && write(file, data, size) == (ssize_t) size);
    (void) snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    if (haul_try(open_reader, &self, &failure))
        read_all(self.reader, (const char *) data, size);
    else
        FUZZ_CHECK(self.table == NULL);
    haul_row_reader_close(self.reader);
    haul_inferred_table_free(self.table);
    close(file);
    return 0;
}
