/*
 * recall.h: reads a file of rejects as the input was read that its rows came from.
 */
#ifndef HAUL_SNIFF_RECALL_H
#define HAUL_SNIFF_RECALL_H

#include "cli/sniff/findings.h"

/* Follows the fields' words if the text format was a guess, so that stray backslashes stay bad. */
#define HAUL_GUESSED_TEXT "guessed"

/* The word that stands for a field's rule in the record. */
typedef struct haul_rule_word
{
    const char *word;
    haul_rule rule;
} haul_rule_word;

/* Ends with a NULL word.  record.c */
extern const haul_rule_word haul_rule_words[];

/* The options to read a file with: those given, and for a file of rejects those on record. */
const haul_file_options *haul_recall(haul_findings *found, const char *path,
                                     const haul_file_options *given);

/* Sets a field's date order or decimal mark from the record.  False if the record has none. */
bool haul_recall_rule(haul_findings *found, size_t field);

#endif
