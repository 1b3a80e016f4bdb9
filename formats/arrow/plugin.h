/*
 * plugin.h: what the plug-ins "parquet" and "arrow" share, which is all but their entry points.
 *
 * They run in the server or the command, and do not link Apache Arrow.  That runs in a helper
 * process, so that neither its faults nor its C++ runtime can reach the server.
 */
#ifndef ARROW_PLUGIN_H
#define ARROW_PLUGIN_H

#include "pg_haul/format.h"

#include <sys/types.h>

#include "wire.h"

#pragma GCC visibility push(hidden)

#define MICROSECOND_DIGITS 6

/* From Arrow's epoch, 1970, to PostgreSQL's, 2000. */
#define EPOCH_DAYS 10957
#define DAY_MICROSECONDS INT64_C(86400000000)
#define EPOCH_MICROSECONDS (EPOCH_DAYS * DAY_MICROSECONDS)

/* The one thing in which the two plug-ins differ.  NAME_entry.c defines it. */
typedef struct arrow_dialect
{
    const char *name;
    const char *title;
    const char *const *codecs; /* the default first, ending with NULL */
    int64_t row_group_rows;
    bool is_parquet;
} arrow_dialect;

extern const arrow_dialect arrow_this_dialect;
extern const haul_reader arrow_reader;
extern const haul_writer arrow_writer;

bool arrow_recognize(const char *data, size_t length);
bool arrow_describe(const haul_setup *setup, haul_stream *input, haul_schema *schema,
                    haul_error *error);

/* PostgreSQL's binary forms are big-endian. */
wire_inline char *
arrow_put_network(char *to, uint64_t value, size_t width)
{
    value = __builtin_bswap64(value << (64 - 8 * width));
    memcpy(to, &value, width);
    return to + width;
}

wire_inline int64_t
arrow_get_network(const char *from, size_t width)
{
    uint64_t value = 0;

    memcpy(&value, from, width);
    return (int64_t) __builtin_bswap64(value) >> (64 - 8 * width);
}

/* The precision and scale in a numeric's type modifier; false if it has none. */
static inline bool
arrow_numeric_bounds(int32_t typmod, int *precision, int *scale)
{
    if (typmod < 4)
        return false;
    *precision = (typmod - 4) >> 16;
    *scale = (((typmod - 4) & 0x7ff) ^ 0x400) - 0x400;
    return true;
}

/* ---- process.c: the helper.  Main thread only. ---- */

typedef struct arrow_process
{
    const haul_host *host;
    bool writes;
    pid_t pid; /* 0 unless it has been started and not yet waited for */
    int socket;
} arrow_process;

bool arrow_process_is_installed(const haul_host *host, haul_error *error);

/* arguments end with NULL.  input is -1, or the file that the helper may read. */
bool arrow_process_start(arrow_process *self, const char *const *arguments, int input,
                         haul_error *error);

/* Ends the helper if it runs, and returns its wait status. */
int arrow_process_stop(arrow_process *self);

/* Fails because the system would not let us do `what` with the helper.  cause is an errno. */
bool arrow_process_fail(const arrow_process *self, const char *what, int cause, haul_error *error);

/* ---- talk.c: its messages.  Main thread only. ---- */

/* Sends whole messages, and meanwhile writes any WIRE_OUTPUT to the stream. */
bool arrow_process_send(arrow_process *self, const void *data, size_t length, haul_stream *stream,
                        haul_error *error);
bool arrow_process_say(arrow_process *self, wire_word word, const wire_bytes *body,
                       haul_stream *stream, haul_error *error);

/*
 * Waits for a message other than WIRE_OUTPUT, which is written, and WIRE_ERROR, which fails.  The
 * caller then reads its body.
 */
bool arrow_process_listen(arrow_process *self, wire_header *header, haul_stream *stream,
                          haul_error *error);
bool arrow_process_read(arrow_process *self, void *data, size_t length, haul_stream *stream,
                        haul_error *error);

/* Fails because the helper has said what it should not. */
bool arrow_process_confused(const arrow_process *self, haul_error *error);

/* ---- input.c ---- */

/* A helper that has opened the input, and the columns that it found there. */
typedef struct arrow_input
{
    arrow_process process;
    char *schema;
    wire_field *fields;
    size_t field_count;
} arrow_input;

/* self starts zeroed, and is closed whether or not this succeeds. */
bool arrow_input_open(arrow_input *self, const haul_setup *setup, haul_stream *stream,
                      haul_error *error);
void arrow_input_close(arrow_input *self);

/* ---- match.c ---- */

#define NO_FIELD SIZE_MAX

/* Sets *found to the number of the field that belongs to the column of that name, or NO_FIELD. */
bool arrow_match_field(const arrow_input *input, const haul_setup *setup, const char *name,
                       size_t *found, haul_error *error);

#pragma GCC visibility pop

#endif
