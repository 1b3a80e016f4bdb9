/*
 * fuzz_sniff.c: the command's reading of a file, for a new table or a given one.  The first byte
 * chooses that and the options.  Restored, the rows of a plain file must be its own last bytes.
 */
#include "fuzz.h"

#include "cli/schema/design.h"
#include "core/read/chunker.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const haul_column columns[] = {{"a", "integer", .type = HAUL_TYPE_INT4},
                                      {"b", "numeric", .type = HAUL_TYPE_NUMERIC},
                                      {"c", "date", .type = HAUL_TYPE_DATE},
                                      {"d", "text", .type = HAUL_TYPE_TEXT}};

static void
restore_chunk(const haul_input *input, const haul_chunk *chunk, haul_buffer *restored)
{
    haul_batch *batch = haul_batch_create(input->setup.column_count, 3);
    haul_row_walk walk = haul_input_walk(input, chunk);

    while (walk.chunk.offset < chunk->length)
    {
        size_t start = walk.chunk.offset;
        haul_rows_report report;
        haul_rows_end end = haul_input_rows(input, &walk, batch, &report);

        FUZZ_CHECK(walk.chunk.offset > start);
        for (size_t row = 0; row < batch->rows + (end != HAUL_ROWS_GOOD); row++)
        {
            FUZZ_CHECK(haul_input_restore(input, chunk->data + start, batch->row_end[row] - start,
                                          restored));
            start = batch->row_end[row];
        }
    }
    haul_batch_free(batch);
}

static bool
is_plain(const haul_input *input, const char *data, size_t size)
{
    const haul_findings *found = input->findings;

    return found->delimited && input->compression == HAUL_COMPRESSION_NONE && size > 0 &&
           data[size - 1] == '\n' && memchr(data, '\r', size) == NULL &&
           memchr(data, HAUL_UNDECODED, size) == NULL && found->options->skip_footer == 0 &&
           strncmp(found->charset.name, "UTF-16", 6) != 0 && found->charset.mark_length != 4;
}

static void
read_all(haul_input *input, const char *data, size_t size)
{
    haul_chunker chunker = {input->source, input->reader, input->state, 16, input->longest_row};
    haul_piece piece = {0};
    haul_buffer restored = {0};

    while (input->reader->cut != NULL && piece.ending == HAUL_ENDING_NONE &&
           haul_chunker_next(&chunker, &piece, true) && piece.ending <= HAUL_ENDING_INPUT)
        restore_chunk(input, &piece.chunk, &restored);
    if (is_plain(input, data, size) && piece.ending == HAUL_ENDING_INPUT && restored.length > 0 &&
        input->findings->dialect.csv)
        FUZZ_CHECK(restored.length <= size &&
                   memcmp(restored.data, data + size - restored.length, restored.length) == 0);
    haul_buffer_free(&restored);
    haul_buffer_free(&piece.buffer);
    haul_chunker_free(&chunker);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);
    const haul_file_options options = {.strict = (choice & 0x18) == 0x18,
                                       .no_quote = (choice & 0x18) == 0x10,
                                       .columns = (choice & 0x18) == 0x08 ? "a,-,c" : NULL,
                                       .pad_short_rows = (choice & 0x82) == 0x82,
                                       .skip = choice >> 5 & 1,
                                       .skip_footer = choice >> 6 & 1,
                                       .nulls = {"NA"},
                                       .null_count = choice >> 7};
    haul_target target = {columns, NULL, 1 + choice % 4U};
    int file = memfd_create("input", 0);
    char path[32];
    haul_problem problem;
    haul_design *design = NULL;
    haul_input *input = NULL;

    FUZZ_CHECK(file >= 0 && write(file, data, size) == (ssize_t) size);
    (void) snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    if ((choice & 4) == 0)
        input = haul_input_open(path, &options, &target, &problem);
    else if ((design =
                  haul_design_table((const char *[]){path}, 1, &options, choice & 1, &problem)))
    {
        FUZZ_CHECK(haul_design_sql(design, "t") != NULL);
        target = (haul_target){design->columns, NULL, design->count};
        input = haul_design_open(design, 0, &target, &problem);
        FUZZ_CHECK(input != NULL);
    }
    if (input != NULL)
        read_all(input, (const char *) data, size);
    haul_input_close(input);
    haul_design_free(design);
    close(file);
    return 0;
}
