/*
 * shim.h: Apache Arrow's readers and writers, behind the Arrow C data interface.
 */
#ifndef ARROW_SHIM_H
#define ARROW_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <arrow/c/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What to write: the program's arguments. */
typedef struct shim_output
{
    const char *container; /* "parquet", or Arrow IPC's "file" or "stream" */
    const char *codec;
    int64_t row_group_rows;
} shim_output;

/*
 * Initialises the parts of Arrow that open files on first use, while the process can still open
 * files.  Also makes an uncaught exception end in program_fail().
 */
void shim_prepare(void);

/* Makes shim_open() ignore its descriptor, and read an input of that size by program_fetch(). */
void shim_use_ranges(int64_t size);

/*
 * Opens a Parquet file, or an IPC file or stream, for the columns with these ascending numbers; for
 * all of them if count is 0.  Returns the schema of those columns.
 */
struct ArrowSchema shim_open(bool is_parquet, int file, const int *columns, size_t count);

/* Reads the next batch of what was opened last, or returns false at the end. */
bool shim_read(struct ArrowArray *out);

/*
 * Writes batches until next() returns false.  Each batch is released before the next is asked for.
 */
void shim_write(const shim_output *output, struct ArrowSchema *schema,
                bool (*next)(void *state, struct ArrowArray *batch), void *state);

/* socket.c: sends the plug-in the next bytes of the file. */
void program_output(const char *data, size_t length);

/* socket.c: has the plug-in send a range that lies within the input. */
void program_fetch(char *data, size_t length, uint64_t offset);

/* socket.c: reports to the plug-in and ends the process. */
__attribute__((noreturn)) void program_fail(const char *message);

#ifdef __cplusplus
}
#endif

#endif
