/*
 * copy_from.h: COPY FROM, which turns the bytes of a file, program or client into the writer's
 * rows.
 *
 *   source.c         the bytes, from a descriptor or client.c, decompressed, through recode.c
 *   read_pipeline.c  cuts them into chunks, from which any thread forms tuples as plan.c says
 *   loop.c           takes the chunks in order on the main thread
 *   chunk_rows.c     sends each of a chunk's rows one way:
 *     (directly)       a run of finished tuples, to the table writer
 *     deferred.c       a row with values that only the server can make, to have those filled in
 *     server_parser.c  a row that the format did not take, to the server's own parser
 *   executor.c       the executor's state, the statement's triggers and WHERE; owns the writer
 *
 * copy_from.c opens and closes all of these.  The server's parser is always opened, because it also
 * checks the options, opens the file, and words the context of errors.
 *
 * The hazard is that user code runs twice for a row.  So a row goes to the server's parser only if
 * no input function, domain check or default has run for it yet.
 */
#ifndef HAUL_SERVER_COPY_FROM_COPY_FROM_H
#define HAUL_SERVER_COPY_FROM_COPY_FROM_H

#include "server/copy/statement.h"

/* Runs the statement and returns HAUL_SERVED, or does nothing visible and says why. */
haul_reason haul_copy_from(haul_copy_statement *statement);

#endif
