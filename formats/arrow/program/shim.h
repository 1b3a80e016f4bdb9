/*
 * shim.h: Apache Arrow's readers and writers, behind the Arrow C stream interface.
 */
#ifndef ARROW_SHIM_H
#define ARROW_SHIM_H

#include <stdbool.h>
#include <stddef.h>

#include <arrow/c/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What to write, and where its bytes go. */
typedef struct shim_output
{
    const char *container; /* "parquet", or Arrow IPC's "file" or "stream" */
    const char *codec;
    int64_t row_group_rows;
    void (*write)(const char *data, size_t length);
} shim_output;

/* Sets up what Arrow would otherwise open files for later, when the process no longer can. */
void shim_prepare(void);

/*
 * Opens a Parquet file, or an IPC file or stream, for the columns with these ascending numbers; for
 * all of them if count is 0.
 */
void shim_read(bool is_parquet, int file, const int *columns, size_t count,
               struct ArrowArrayStream *batches);

/* Writes all the batches.  Each is released before the next is asked for. */
void shim_write(struct ArrowArrayStream *batches, const shim_output *output);

/* Reports to the plug-in and ends the process.  socket.c has it. */
__attribute__((noreturn)) void program_fail(const char *message);

#ifdef __cplusplus
}
#endif

#endif
