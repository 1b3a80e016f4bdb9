/*
 * encoding.h: finds a text file's character encoding, and converts between it and UTF-8.
 */
#ifndef HAUL_SNIFF_ENCODING_H
#define HAUL_SNIFF_ENCODING_H

#include "cli/input/pool.h"
#include "cli/input/input_error.h"

#include <stdatomic.h>

/*
 * A byte that means nothing in the file's encoding is decoded as this byte, which UTF-8 never has,
 * and two hexadecimal digits.  Its row is then a bad one, and can still be saved as it was.
 */
#define HAUL_UNDECODED '\xFF'

typedef struct haul_charset
{
    const char *name;     /* as iconv knows it; see haul_charset_name() */
    bool converted;       /* it is not UTF-8 */
    bool open;            /* the start is ASCII, so the first other bytes decide */
    bool overruled;       /* the mark is not that of --encoding */
    _Atomic bool guessed; /* if the charset is open, the decoder sets this on its own thread */
    const char *mark;     /* the byte-order mark that the file starts with */
    size_t mark_length;
} haul_charset;

bool haul_charset_detect(const haul_buffer *start, bool whole, const haul_file_options *options,
                         haul_pool *pool, haul_charset *charset, haul_problem *problem);

/* These follow an open charset's late decision.  Any thread. */
const char *haul_charset_name(const haul_charset *charset);
bool haul_charset_is_converted(const haul_charset *charset);

/* Whether bytes that are not all UTF-8 are taken for Windows-1252. */
bool haul_is_western(const haul_buffer *bytes, bool whole);

/* ---- convert.c ---- */

/* A source of `saved` in UTF-8, without the mark; NULL when memory runs out. */
haul_source *haul_decode(haul_source *saved, haul_charset *charset);

/* The reverse, for whole characters.  Any thread; false when memory runs out. */
bool haul_encode(const haul_charset *charset, const char *data, size_t length, haul_buffer *out);

#endif
