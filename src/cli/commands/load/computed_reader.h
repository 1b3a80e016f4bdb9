/*
 * computed_reader.h: the row reader that adds the columns of --set and of KEY=VALUE folders to
 * those of an input; and an overview of the files that compute columns.
 *
 *     computed_reader.c      says which field fills which column, and what each name stands for
 *       folder_values.c      compares and records the values of folders
 *       expressions.c        checks the expressions on the server, before any row
 *       compute_ahead.c      reads chunks ahead, and gathers the fields that the expressions read
 *         evaluate.c         has the server compute them, and finds the rows that fail
 *           computed_values.c  keeps the results with their chunk
 *
 * The reader's fields are the input's own, then those of the folders, then those of --set.  Its
 * chunks are the input's own bytes, so all that follows, such as --rejects, works as for any input.
 */
#ifndef HAUL_LOAD_COMPUTED_READER_H
#define HAUL_LOAD_COMPUTED_READER_H

#include "cli/commands/load/compute_ahead.h"
#include "cli/input/file_place.h"

/* What fills columns besides an input's fields.  All of it must outlast the reader. */
typedef struct haul_column_sources
{
    const haul_expressions *expressions; /* or NULL */
    const haul_hive_pair *pairs;
    size_t pair_count;

    /* These are only for expressions. */
    const haul_send_settings *settings;
    haul_connection_pool *pool;
    uint64_t after_line;
} haul_column_sources;

typedef struct haul_computed_reader haul_computed_reader;

/* Begins a reader for a table of these columns.  It is a remembered resource (see failure.h). */
haul_computed_reader *haul_computed_reader_create(const haul_column_sources *sources,
                                                  const haul_column_list *table);

/* The columns to open the input against. */
const haul_column_list *haul_computed_reader_target(const haul_computed_reader *self);

/* Whether a folder's value fills a column, or is read by an expression. */
bool haul_computed_reader_uses(const haul_computed_reader *self, size_t pair);

/*
 * Completes the reader, which takes over the opened input.  Throws if an expression names a field
 * that the input lacks, unless the input has no bytes at all.
 */
haul_row_reader *haul_computed_reader_wrap(haul_computed_reader *self, haul_row_reader *input);

#endif
