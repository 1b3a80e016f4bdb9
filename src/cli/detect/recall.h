/*
 * recall.h: reads a file of rejects as the input was read that its rows came from.
 */
#ifndef HAUL_SNIFF_RECALL_H
#define HAUL_SNIFF_RECALL_H

#include "cli/detect/findings.h"

/* A trait that detection finds and no option sets.  Its word follows those of the fields. */
typedef struct haul_trait_word
{
    const char *word;
    size_t offset; /* of its flag in haul_findings */
} haul_trait_word;

/* The word that stands for a field's rule in the record. */
typedef struct haul_rule_word
{
    const char *word;
    haul_rule rule;
} haul_rule_word;

/* Each ends with a NULL word.  record.c */
extern const haul_trait_word haul_trait_words[];
extern const haul_rule_word haul_rule_words[];

/* The options to read a file with: those given, and for a file of rejects those on record. */
const haul_file_options *haul_recall(haul_findings *found, const char *path,
                                     const haul_file_options *given);

/* The number of fields that the input had, or 0 without a record. */
size_t haul_recalled_width(const haul_findings *found);

/*
 * Sets a field's date order or decimal mark from the record, and with the first field the file's
 * traits.  False if the record has no rule for the field.
 */
bool haul_recall_rule(haul_findings *found, size_t field);

#endif
