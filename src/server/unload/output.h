/*
 * output.h: where COPY TO's bytes go: a file, a program or the client, perhaps compressed.
 */
#ifndef HAUL_UNLOAD_OUTPUT_H
#define HAUL_UNLOAD_OUTPUT_H

#include "server/statement.h"

/* The caller sets the first group, and zeroes the rest. */
typedef struct haul_output
{
    haul_statement *statement;
    bool binary; /* what to tell a client */
    bool masked; /* the bytes come masked: see recode.h */

    FILE *file;  /* NULL for the client */
    bool failed; /* a write has failed, so none may follow */
    bool holding;
    haul_buffer held; /* the start of the next message */
    struct haul_packer *packer;
} haul_output;

/* Opens the file, starts the program, or tells the client that rows are coming. */
void haul_output_open(haul_output *output, int columns);

/* Whether each write reaches a client as one message. */
bool haul_output_has_messages(const haul_output *output);

/* Makes the next write wait for the one after it, and share its message. */
void haul_output_hold_next(haul_output *output);

void haul_output_write(haul_output *output, const char *data, size_t length);

/* Writes rows that end at these offsets, which are only looked at if there are messages. */
void haul_output_write_rows(haul_output *output, const haul_buffer *rows, const uint32_t *row_ends,
                            size_t count);

/* Ends the data; then closes the file, or waits for the program and checks how it ended. */
void haul_output_finish(haul_output *output);
void haul_output_close(haul_output *output);

/* Joins threads and frees memory.  The transaction's abort closes what is still open. */
void haul_output_clean_up(haul_output *output);

#endif
