/*
 * record.h: writes down how an input is read, for its files of rejects.
 *
 * A few rows show too little for detection, which could then read other values in them.  So the
 * file of reasons records, beside the first row of each file of rejects, the options that read it
 * and how each field spells numbers and dates.  detect/recall.c reads that record.
 */
#ifndef HAUL_INPUT_RECORD_H
#define HAUL_INPUT_RECORD_H

#include "cli/input/file_profile.h"

/* The header of a file of reasons.  The last two fields are the record. */
#define HAUL_REASONS_HEADING                                                                       \
    "version,file,line,column,sqlstate,reason,saved_in,saved_row,options,spellings\n"

/*
 * After the options may come this, a space, and the KEY=VALUE/ folders that gave the rows values.
 * They are escaped, and have no space or quote.  To a shell, all that is a comment.
 */
#define HAUL_RECORD_FOLDERS " # in"

/* A trait that detection finds and no option sets.  Its word follows those of the fields. */
typedef struct haul_trait_word
{
    const char *word;
    size_t offset; /* of its flag in haul_file_profile */
} haul_trait_word;

/* The word that stands for a field's rule in the record. */
typedef struct haul_rule_word
{
    const char *word;
    haul_field_rule rule;
} haul_rule_word;

/* Each ends with a NULL word. */
extern const haul_trait_word haul_trait_words[];
extern const haul_rule_word haul_rule_words[];

/* The options, in the shell's syntax, that read a file's rows under its heading.  From malloc. */
char *haul_record_options(const haul_file_profile *profile);

/*
 * The record's "spellings", from malloc: a word for each field's rule, and then one for each trait.
 * Also appends the fields with a decimal comma, and the traits, to `layout`, because inputs that
 * differ in those cannot share a file of rejects.
 */
char *haul_record_spellings(const haul_file_profile *profile, haul_buffer *layout);

#endif
