/*
 * recode.h: a dump's text in another character encoding than UTF-8, and its byte-order mark.
 */
#ifndef HAUL_DUMP_RECODE_H
#define HAUL_DUMP_RECODE_H

#include "cli/common/text.h"

#include <iconv.h>

/* The byte-order mark in UTF-8. */
#define HAUL_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The encoding of a dump's files.  Zeroed, it is UTF-8 without a mark. */
typedef struct haul_dump_charset
{
    const char *name; /* as iconv knows it; NULL for UTF-8 */
    bool has_mark;    /* each file starts with a byte-order mark */
} haul_dump_charset;

/* Reads --encoding, which may be NULL, and --bom.  Throws if they do not go together. */
haul_dump_charset haul_dump_choose_charset(const char *encoding, bool bom);

/* Converts from UTF-8 on one thread.  Zeroed, it may be closed. */
typedef struct haul_recoder
{
    const char *name;
    iconv_t forth, back;
    haul_buffer converted, restored;
    uint64_t lines; /* that have been converted */
} haul_recoder;

void haul_recoder_open(haul_recoder *self, const char *name);

/* Converts whole characters in place.  Throws at a character that the encoding lacks. */
void haul_recode(haul_recoder *self, haul_buffer *text);

/* The length that whole characters will have once converted, if they can be. */
size_t haul_recoded_length(haul_recoder *self, const char *text, size_t length);

void haul_recoder_close(haul_recoder *self);

#endif
