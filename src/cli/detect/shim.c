/*
 * shim.c: the row reader's interface over haul_input, until all callers use the former.
 */
#include "cli/detect/keys.h"
#include "cli/input/record.h"
#include "cli/schema/design.h"
#include "cli/schema/inferred_table.h"
#include "core/format/binary.h"
#include "core/format/builtin.h"

#include <stdlib.h>

typedef struct shim
{
    haul_row_reader reader;
    haul_input *input;
} shim;

#define INPUT (((const shim *) reader)->input)

static haul_rows_end
rows(haul_row_reader *reader, haul_row_walk *walk, haul_batch *batch, haul_rows_report *report)
{
    return haul_input_rows(INPUT, walk, batch, report);
}

static bool
restore(const haul_row_reader *reader, const char *row, size_t length, haul_buffer *out)
{
    return haul_input_restore(INPUT, row, length, out);
}

static bool
describe(const haul_row_reader *reader, haul_reject_format *format, haul_buffer *layout)
{
    static const char signature[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;

    if (!haul_row_reader_has_row_bytes(reader))
        return false;
    if (reader->format == &haul_binary_format)
        haul_put(&format->heading, signature, sizeof(signature));
    else if (!haul_input_heading(INPUT, &format->heading))
        haul_need(NULL);
    format->options = haul_record_options(INPUT);
    format->spellings = haul_record_spellings(INPUT, layout);
    return true;
}

static void
progress(const haul_row_reader *reader, uint64_t *done, uint64_t *total)
{
    haul_input_progress(INPUT, done, total);
}

static void
warn(haul_row_reader *reader)
{
    for (size_t i = 0; i < INPUT->note_count; i++)
        haul_notice("%s: %s", INPUT->name, INPUT->notes[i]);
    haul_input_warn(INPUT);
}

static uint64_t
finish(haul_row_reader *reader, uint64_t count)
{
    haul_keys_warn(INPUT);
    haul_input_warn(INPUT);
    return haul_input_lines_skipped(INPUT);
}

static void
close_shim(haul_row_reader *reader)
{
    haul_chunker_free(&reader->chunker);
    haul_input_close(INPUT);
    free(reader);
}

static haul_row_reader *
wrap(haul_input *input, const haul_problem *problem)
{
    static const haul_row_reader_routine routine = {rows, restore, describe,  progress,
                                                    warn, finish,  close_shim};
    shim *self;

    if (input == NULL)
        haul_problem_die(problem);
    self = haul_alloc(1, sizeof(*self));
    self->input = input;
    self->reader = (haul_row_reader){.routine = &routine,
                                     .name = input->name,
                                     .summary = input->summary,
                                     .format = input->format,
                                     .setup = input->setup,
                                     .column_of = input->column_of,
                                     .verbatim = input->verbatim,
                                     .counts_lines = input->reader->fetch == NULL &&
                                                     input->format != &haul_binary_format,
                                     .lines_before = input->lines_before,
                                     .chunker = {.source = input->source,
                                                 .reader = input->reader,
                                                 .state = input->state,
                                                 .longest_row = input->longest_row,
                                                 .stream = input->stream},
                                     .valid_text = haul_input_walk(input, &(haul_chunk){0}).valid};
    return &self->reader;
}

haul_row_reader *
haul_open_file(const char *path, const haul_file_options *options, const haul_column_list *target)
{
    haul_problem problem;

    return wrap(haul_input_open(path, options, target, &problem), &problem);
}

haul_inferred_table *
haul_infer_table(const haul_strings *paths, const haul_file_options *options, bool tolerant)
{
    haul_problem problem;
    haul_design *design =
        haul_design_table(paths->items, paths->count, options, tolerant, &problem);

    if (design == NULL)
        haul_problem_die(&problem);
    return (haul_inferred_table *) design;
}

void
haul_inferred_table_free(void *table)
{
    haul_design_free(table);
}

haul_strings
haul_inferred_table_notes(const haul_inferred_table *table)
{
    const haul_design *design = (const haul_design *) table;

    return (haul_strings){design->notes, design->note_count};
}

char *
haul_inferred_table_sql(const haul_inferred_table *table, const char *name)
{
    return haul_string("%s", haul_design_sql((haul_design *) table, name));
}

haul_row_reader *
haul_inferred_table_open(haul_inferred_table *table, size_t index, const haul_column_list *target)
{
    haul_problem problem;

    return wrap(haul_design_open((haul_design *) table, index, target, &problem), &problem);
}
