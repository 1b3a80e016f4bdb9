/*
 * file_reader.h: the row reader for a file: one pass over an open file, as a profile says.
 */
#ifndef HAUL_INPUT_FILE_READER_H
#define HAUL_INPUT_FILE_READER_H

#include "cli/input/input_file.h"
#include "cli/input/key_map.h"

typedef struct haul_file_reader
{
    haul_row_reader base;
    const haul_file_profile *profile;
    haul_input_file *file;
    haul_key_map *keys; /* or NULL */
    bool owns_file;     /* see haul_file_reader_take_over() */
    haul_dialect_options dialect_options;
    _Atomic unsigned row_guesses; /* the profile's, and those made in this pass */
    _Atomic bool cut_rows; /* --extra-columns ignore has left out a value past the last field */
} haul_file_reader;

/*
 * Starts a pass over the file and opens the format's reader, or throws.  `keys` answers a format
 * whose rows name their own values.  Closing the reader ends the pass, and leaves the file open.
 */
haul_file_reader *haul_file_reader_open(haul_input_file *file, const haul_file_profile *profile,
                                        haul_key_map *keys, bool last_pass);

/*
 * Makes the reader of the last pass the owner of its file, so that closing the reader closes the
 * file.  The profile must be final: this copies its summary and column_of into the reader.
 */
haul_row_reader *haul_file_reader_take_over(haul_file_reader *reader);

/*
 * Records a guess about a row.  Testing the bit first spares threads a shared write.  Any thread.
 */
haul_inline void
haul_guess_row(haul_file_reader *reader, haul_row_guess guess)
{
    if ((reader->row_guesses >> guess & 1) == 0)
        reader->row_guesses |= 1U << guess;
}

/*
 * Shortens the batch to the rows before `row`, and moves the walk to just after `row`.  That row is
 * the blank or bad one which the caller reports, and the rows after it will be parsed again.
 */
haul_inline void
haul_end_batch_at(haul_row_walk *walk, haul_batch *batch, size_t row)
{
    batch->rows = row;
    walk->chunk.offset = batch->row_end[row];
    walk->chunk.line = batch->row_line[row];
}

#endif
