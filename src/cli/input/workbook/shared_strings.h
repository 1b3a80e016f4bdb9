/*
 * shared_strings.h: a workbook's shared strings, which cells name by number.  Nothing here throws.
 */
#ifndef HAUL_WORKBOOK_SHARED_STRINGS_H
#define HAUL_WORKBOOK_SHARED_STRINGS_H

#include "cli/input/workbook/part.h"

/* Gathers the text of a string, shared or inline: its runs, without their phonetic readings. */
typedef struct haul_rich_text
{
    haul_buffer text;
    size_t run_start;
    bool is_phonetic;
} haul_rich_text;

/* These take the events within the string's element. */
void haul_rich_text_start(haul_rich_text *rich, haul_part *part, const char *name);
void haul_rich_text_end(haul_rich_text *rich, haul_part *part, const char *name);

typedef struct haul_shared_strings haul_shared_strings;

/* Opens the part of that name, or returns NULL.  To the functions below, NULL has no strings. */
haul_shared_strings *haul_shared_strings_open(const haul_package *package, const char *name,
                                              haul_error *error);

/* Gives a string, which is valid until the next call. */
bool haul_shared_string(haul_shared_strings *self, uint32_t index, haul_cell *value,
                        haul_error *error);

/* Reads on to the part's end, where its checksum vouches for the strings that were given. */
bool haul_shared_strings_verify(haul_shared_strings *self, haul_error *error);

/* Gives the strings up.  They are freed when others are opened or closed. */
void haul_shared_strings_close(haul_shared_strings *self);

#endif
