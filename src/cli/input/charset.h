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
    bool guessed;     /* neither a mark nor an option names it, and it is not UTF-8 */
    bool open;        /* the start is ASCII, so the first other bytes decide; see transcode.h */
    const char *mark; /* the byte-order mark that the file starts with */
    size_t mark_length;
} haul_charset;

/* Counts of the bytes of a text that are not ASCII, and what follows from them. */
typedef struct haul_byte_counts
{
    size_t characters;  /* well-formed UTF-8 characters */
    size_t others;      /* bytes that are part of no such character */
    size_t not_western; /* those of them that Western text in Windows-1252 would not have */
    size_t first_other; /* an offset */
    bool is_utf8;       /* the text is taken for UTF-8, and its few other bytes make bad rows */
    bool is_western;    /* or else for Windows-1252 */
} haul_byte_counts;

/* `whole` says that the text ends here, so that a character cannot have been cut.  Any thread. */
haul_byte_counts haul_count_bytes(const haul_buffer *text, bool whole);

#endif
