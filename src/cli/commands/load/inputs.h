/*
 * inputs.h: where the rows of a load come from: its files, or a table or query on another server.
 */
#ifndef HAUL_LOAD_INPUTS_H
#define HAUL_LOAD_INPUTS_H

#include "cli/commands/load/computed_reader.h"
#include "cli/commands/load/options.h"
#include "cli/input/location.h"
#include "cli/input/remote_reader.h"
#include "cli/schema/inferred_table.h"
#include "cli/send/send.h"

/* The inputs of one load.  `remote` and `inferred` are remembered resources (see failure.h). */
typedef struct haul_load_inputs
{
    const haul_load_options *options;
    size_t count;                  /* of files, or 1 for --from */
    haul_remote_table *remote;     /* for --from, or NULL */
    haul_inferred_table *inferred; /* the table that was created for the files, or NULL */

    /* An input may be read again.  Those below these indexes have had their messages printed. */
    size_t opened, closed;
    haul_location_status *statuses; /* of the files, when they were last opened */

    /* The expressions of --set, or NULL.  The caller sets what computing them needs. */
    haul_expressions *expressions;
    const haul_send_settings *settings;
    haul_connection_pool *pool;

    /* The first few keys of folders that fill no column, each of which has had its warning. */
    const char *unused_keys[16];
    size_t unused_key_count;

    haul_arena *arena; /* for the folders that files of rejects recall */
} haul_load_inputs;

/* Lists the inputs.  For --from this connects, and asks for a password as `login` allows. */
haul_load_inputs haul_load_inputs_find(const haul_load_options *options, const haul_login *login);

/*
 * Returns the CREATE TABLE statement for the inputs, from malloc.  For files, this reads every row
 * to infer the types, and sets inputs->inferred.
 */
char *haul_load_inputs_create_sql(haul_load_inputs *inputs, PGconn *connection,
                                  const char *sql_name);

/*
 * Checks --set against the locked table, and sets inputs->expressions.  Under --tables, a table
 * takes only the expressions whose columns it has.
 */
void haul_load_inputs_bind(haul_load_inputs *inputs, PGconn *connection,
                           const haul_destination *destination);

/* Throws unless, for each --set, one of the tables of --tables has its column. */
void haul_check_assignments_apply(const haul_file_options *options, const haul_table *const *tables,
                                  size_t count);

/* The size of an input as it is stored, or 0 if that is not known. */
uint64_t haul_load_input_size(const haul_load_inputs *inputs, size_t index);

/* Whether an input that was just opened has no bytes.  Its size alone is also 0 for a pipe. */
bool haul_load_input_is_empty(const haul_load_inputs *inputs, size_t index,
                              haul_row_reader *reader);

/*
 * Opens an input to fill the destination's columns, as `list` describes them, with the rows after
 * that line.  Prints how the input is read, and sets the flag of each column that it has, both in
 * `columns` and in destination->loaded.  The reader is a remembered resource.
 */
haul_row_reader *haul_load_input_open(haul_load_inputs *inputs, size_t index, uint64_t line,
                                      haul_destination *destination, const haul_column_list *list,
                                      bool *columns);

/*
 * Closes an input that has been read to its end, and counts its title and footer lines as skipped.
 * read_before is what counts->read was when the input was opened.
 */
void haul_load_input_close(haul_load_inputs *inputs, size_t index, haul_row_reader *reader,
                           haul_send_counts *counts, uint64_t read_before);

#endif
