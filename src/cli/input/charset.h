/*
 * charset.h: a text file's character encoding, and the test for Windows-1252.
 */
#ifndef HAUL_INPUT_CHARSET_H
#define HAUL_INPUT_CHARSET_H

#include "core/base.h"

#define HAUL_WESTERN "Windows-1252"

typedef struct haul_charset
{
    const char *name; /* as iconv knows it */
    bool converted;   /* it is not UTF-8 */
    bool guessed;     /* it is not UTF-8, and no byte-order mark or option names it */
    bool open;        /* undecided: the start is ASCII, so later bytes decide; see transcode.h */
    const char *mark; /* the byte-order mark that the file starts with */
    size_t mark_length;
} haul_charset;

/* Counts of the bytes of a text that are not ASCII, and what follows from them. */
typedef struct haul_byte_counts
{
    size_t characters;  /* well-formed UTF-8 characters */
    size_t others;      /* bytes that are part of no such character */
    size_t not_western; /* those of them that Western text in Windows-1252 would not have */
    size_t first_other; /* the offset of the first of `others` */
    bool is_utf8;       /* the text is taken for UTF-8, and its few other bytes make bad rows */
    bool is_western;    /* the text is taken for Windows-1252 */
} haul_byte_counts;

/*
 * Counts a text's bytes that are not ASCII, and judges its encoding.  `whole` says that the text
 * ends here, so that its last character cannot have been cut.  Any thread.
 */
haul_byte_counts haul_count_bytes(const haul_buffer *text, bool whole);

#endif
