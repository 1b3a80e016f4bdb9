/*
 * chunk_rows.h: the state of a COPY FROM's loop, and what the loop does with the rows of a chunk.
 *
 * Once the server's parser has read beyond the rows that it was fed, the current chunk is gone.
 * The parser then reads to the end of the data, so `ended` must be tested after each hand-back.
 */
#ifndef HAUL_SERVER_COPY_FROM_CHUNK_ROWS_H
#define HAUL_SERVER_COPY_FROM_CHUNK_ROWS_H

#include "server/copy/from/bulk_defaults.h"
#include "server/copy/from/deferred.h"
#include "server/copy/from/read_pipeline.h"

typedef struct haul_copy_loop
{
    haul_copy_statement *statement;
    haul_copy_plan *plan;
    haul_read_pipeline *input;
    haul_server_parser *parser;
    haul_copy_position *position;
    haul_copy_executor *executor;
    haul_table_writer *writer;
    haul_row_completer *completer; /* made on first use */
    haul_bulk_defaults *defaults;  /* NULL unless the load is large and has row defaults */
    haul_precompress_plan *precompress_plan; /* made on first use */
    haul_precompress_pause precompress_pause;

    const haul_chunk *chunk;  /* the current chunk... */
    haul_tuple_chunk *formed; /* ...and what the core has made of it */
    uint64 first_line;        /* what that chunk's lines count from */
    size_t next_deferred;     /* the first of its deferred values that no row has taken */
    bool has_checks;          /* the writer has compiled them for the core */
    bool ended;               /* the data has ended, whatever is left of the input */

    uint64 input_bytes;  /* the input's whole size if that is known, or else what has been read */
    uint64 chunk_bytes;  /* of all the chunks so far */
    uint64 tuple_bytes;  /* of all that was formed from them */
    uint64 skipped;      /* rows, under ON_ERROR */
    int chunks_to_leave; /* to the server's parser, before the core tries to convert again */
    uint32 turns;        /* how many rows or runs have been taken, for ROWS_BETWEEN_CLAIM_CHECKS */

    haul_step *parse_step;
    haul_step *convert_step;
    haul_step *server_parser_step; /* made on first use */
} haul_copy_loop;

/* Points the position at a line, so that an error names the line but quotes no text. */
void haul_point_at_line(haul_copy_loop *loop, uint64 line);

/*
 * Takes a skipped row's column out of the position, and returns it for the caller to put back.  An
 * error about an earlier row must not name that column, so this surrounds each call in which the
 * writer stores rows at a moment when stock COPY would not.
 */
const char *haul_hide_column(haul_copy_loop *loop);

/* Has the writer put the contested keys of the rows that it holds into their indexes. */
void haul_loop_claim_keys(haul_copy_loop *loop);

/* Hands back all the input from the start of the current chunk, if there is one. */
void haul_hand_back_rest(haul_copy_loop *loop);

/* Hands back an input that is too short to be worth any chunk. */
void haul_hand_back_whole(haul_copy_loop *loop, const haul_buffer *input);

/* Has the server's parser check the header, with which the first chunk begins. */
void haul_hand_back_header(haul_copy_loop *loop);

/* Sends each of the chunk's rows one of the three ways.  Unflagged rows go in runs, if they can. */
void haul_take_rows(haul_copy_loop *loop);

#endif
