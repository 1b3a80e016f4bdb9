/*
 * plugin.h: the plug-ins "parquet" and "arrow".  They share every file that is not named after
 * one of them.
 *
 * The plug-ins run in the server or the command, and do not link Apache Arrow.  That library runs
 * in a child process, pg_haul_arrow, so that neither its crashes nor its C++ runtime can reach the
 * server.  The code calls that process "the program", and its source is in program/; messages and
 * the manual call it the helper process.  process.c starts and stops it, socket.c talks to it, and
 * protocol.h defines the messages.
 *
 * Reading:
 *   1. input.c gives the program the file, and receives the schema.
 *   2. match.c finds each column's field, and convert.c chooses its conversion.
 *   3. read.c receives a batch of Arrow's buffers as a chunk, on the main thread.
 *   4. On any thread, the conversions turn a chunk into cells: convert.c for scalars, list.c for
 *      arrays, print.c for text and JSON, and to_text.c under ON_ERROR ignore.
 * describe.c stops after step 1, and proposes a table.
 *
 * Writing:
 *   1. On any thread, encode.c lays a batch of cells out as Arrow's buffers.
 *   2. write.c sends those to the program, and writes the file's bytes as they come back.
 *
 * A hostile file may have taken over the program, so protocol.c checks all that the program sends.
 */
#ifndef ARROW_PLUGIN_H
#define ARROW_PLUGIN_H

#include "support/calendar.h"

#include <limits.h>
#include <sys/types.h>

#include "protocol.h"

#define MICROSECOND_DIGITS 6

/* From Arrow's epoch, 1970, to PostgreSQL's, 2000. */
#define EPOCH_DAYS 10957
#define EPOCH_MICROSECONDS (EPOCH_DAYS * HAUL_MICROS_PER_DAY)

/* What differs between the two plug-ins.  NAME_variant.c defines it. */
typedef struct arrow_variant
{
    const char *name;          /* of the format, as COPY takes it */
    const char *title;         /* for messages */
    const char *const *codecs; /* the default first, ending with NULL */
    int64_t row_group_rows;    /* the default of ROW_GROUP_SIZE */
    bool is_parquet;
} arrow_variant;

extern const arrow_variant arrow_this_variant;
extern const haul_reader arrow_reader;
extern const haul_writer arrow_writer;

/*
 * The reader's recognize(), from NAME_variant.c, and describe(), from describe.c.  format.h has
 * their contracts.
 */
bool arrow_recognize(const char *data, size_t length);
bool arrow_describe(const haul_setup *setup, haul_stream *input, haul_schema *schema,
                    haul_error *error);

/*
 * Gets the precision and scale from a numeric's type modifier; false if it has none.  After an
 * offset of 4, the precision is in the upper half and the scale is 11 bits with a sign, as in the
 * server's make_numeric_typmod().
 */
static inline bool
arrow_numeric_bounds(int32_t typmod, int *precision, int *scale)
{
    if (typmod < 4)
        return false;
    *precision = (typmod - 4) >> 16;
    *scale = (((typmod - 4) & 0x7ff) ^ 0x400) - 0x400;
    return true;
}

/* ---- process.c: the program.  Main thread only. ---- */

/* One run of the program. */
typedef struct arrow_process
{
    const haul_host *host;
    char path[PATH_MAX];
    bool writes; /* it serves a COPY TO */
    pid_t pid;   /* 0 unless it has been started and not yet waited for */
    int socket;
} arrow_process;

/*
 * Sets self up and finds the program's file, without starting it.  `writes` is for a COPY TO.
 * Fails, with a hint, if pg_haul was built without the program.
 */
bool arrow_process_init(arrow_process *self, const haul_host *host, bool writes, haul_error *error);

/*
 * Starts the program.  arguments end with NULL.  input is the descriptor of the file that the
 * program may read, or -1; the caller keeps its own copy.  After a success, the caller must call
 * arrow_process_stop().
 */
bool arrow_process_start(arrow_process *self, const char *const *arguments, int input,
                         haul_error *error);

/* Kills the program, closes its socket, and returns its wait status; 0 if it was not running. */
int arrow_process_stop(arrow_process *self);

/*
 * Fills in the error "could not WHAT the helper process" with the errno `cause`, and returns false.
 */
bool arrow_process_fail(const arrow_process *self, const char *what, int cause, haul_error *error);

/* ---- socket.c: the program's messages.  Main thread only. ---- */

/* Sends whole messages, and meanwhile writes any MESSAGE_OUTPUT to the stream. */
bool arrow_process_send(arrow_process *self, const void *data, size_t length, haul_stream *stream,
                        haul_error *error);

/* arrow_process_send() for one message, given its type and body.  Fails if body->failed is set. */
bool arrow_process_send_message(arrow_process *self, arrow_message_type type,
                                const arrow_buffer *body, haul_stream *stream, haul_error *error);

/*
 * Reads the next message's header, after which the caller must read the body.  Three types are
 * dealt with here: the wait goes on after a MESSAGE_OUTPUT is written to the stream or a
 * MESSAGE_FETCH is answered from it, and a MESSAGE_ERROR makes this function fail.
 */
bool arrow_process_next_message(arrow_process *self, arrow_header *header, haul_stream *stream,
                                haul_error *error);

/*
 * Reads exactly `length` bytes from the program.  The stream is only asked whether the statement
 * has been interrupted.
 */
bool arrow_process_read(arrow_process *self, void *data, size_t length, haul_stream *stream,
                        haul_error *error);

/*
 * Fills in the error, and returns false, because the program has sent a malformed or unexpected
 * message.
 */
bool arrow_process_bad_message(const arrow_process *self, haul_error *error);

/* ---- input.c ---- */

/* The program, once it has opened the input, and the fields that it found there. */
typedef struct arrow_input
{
    arrow_process process;
    char *schema; /* the body of MESSAGE_SCHEMA, which the fields point into */
    arrow_field *fields;
    size_t field_count;
} arrow_input;

/*
 * Starts the program on the input and receives the schema, unless that has been done.  self starts
 * zeroed, with its process set up, and must be closed even after a failure.
 */
bool arrow_input_open(arrow_input *self, const haul_setup *setup, haul_stream *stream,
                      haul_error *error);

/* Stops the program, and frees the schema and the fields. */
void arrow_input_close(arrow_input *self);

/* ---- match.c ---- */

#define NO_FIELD SIZE_MAX

/*
 * Sets *found to the number of the field that belongs to the column of that name, or to NO_FIELD.
 * Fails if two fields match equally well.
 */
bool arrow_match_field(const arrow_input *input, const haul_setup *setup, const char *name,
                       size_t *found, haul_error *error);

#endif
