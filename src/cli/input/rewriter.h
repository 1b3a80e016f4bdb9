/*
 * rewriter.h: a source that gives another's text in a form that a format's reader knows.
 *
 * json_rows.c and split_fields.c each supply the rewriting, and this has the buffers.
 */
#ifndef HAUL_INPUT_REWRITER_H
#define HAUL_INPUT_REWRITER_H

#include "core/io/source.h"

typedef struct haul_rewriter haul_rewriter;

/*
 * Appends the new form of `data`, which is padded, to `out`, and sets *used to the number of bytes
 * consumed.  The others are passed again with what follows; at_end says that nothing does.  After a
 * failure, what is in `out` is still given out.
 */
typedef bool haul_rewrite(haul_rewriter *rewriter, const char *data, size_t length, bool at_end,
                          size_t *used, haul_buffer *out, haul_error *error);

/* An implementation's state starts with this struct, whose fields are private. */
struct haul_rewriter
{
    haul_source source;
    haul_source *text;
    haul_rewrite *rewrite;
    size_t longest_row;
    haul_buffer held, out;
    size_t unused;          /* how much the last call of `rewrite` left in `held` */
    size_t given;           /* of `out` */
    haul_read_result after; /* what follows `out` */
    haul_error error;
};

/*
 * Makes a source of a zeroed rewriter from malloc, which the source's close() frees.  The source
 * fails if more than longest_row bytes stay unused.
 */
haul_source *haul_rewriter_start(haul_rewriter *rewriter, haul_source *text, haul_rewrite *rewrite,
                                 size_t longest_row);

#endif
