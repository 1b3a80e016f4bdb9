/*
 * recode.h: converts text to the output's encoding, before the format sees it.
 *
 * In a client-only encoding such as SJIS, the second byte of a character can be a backslash or a
 * delimiter.  Formats are promised that this never happens, so such bytes are masked on their way
 * in, and unmasked in the output.
 */
#ifndef HAUL_SERVER_COPY_TO_RECODE_H
#define HAUL_SERVER_COPY_TO_RECODE_H

#include "commands/copy.h"

#include "server/copy/statement.h"

typedef struct haul_recoding
{
    int encoding;  /* of the text that the format gets */
    bool converts; /* text outside ASCII has to pass through haul_recode_text() */
    bool masks;
} haul_recoding;

haul_recoding haul_recoding_for(const haul_copy_statement *statement,
                                const CopyFormatOptions *options);

/* Returns text itself, or a converted and masked copy in the current memory context. */
const char *haul_recode_text(const haul_recoding *recoding, const char *text);

/* Unmasks in place, and returns the new length. */
size_t haul_unmask(char *data, size_t length);

/*
 * Why converting would not give stock COPY's bytes under these options, or HAUL_SERVED.  An
 * extended statement in text or CSV, which stock COPY could not run, is always served.
 */
haul_reason haul_recoding_obstacle(const haul_copy_statement *statement);

#endif
