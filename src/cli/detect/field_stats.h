/*
 * field_stats.h: what the values of one field have shown.
 */
#ifndef HAUL_DETECT_FIELD_STATS_H
#define HAUL_DETECT_FIELD_STATS_H

#include "cli/input/evidence.h"
#include "cli/input/input_error.h"

/* A value that shows something, and where it is. */
typedef struct haul_example
{
    const char *file;
    uint64_t line; /* 0 if there is no such value */
    haul_excerpt value;
} haul_example;

/* The summary of a field's values so far.  first_with has the first value to show each evidence. */
typedef struct haul_field_stats
{
    haul_inferred_type type; /* the narrowest type that holds all the values */
    unsigned evidence;       /* the HAUL_SHOWS() bits of all the values */
    haul_example first_with[HAUL_EVIDENCE_COUNT];
    bool filled;             /* some row has a value */
    haul_inferred_type was;  /* the type before the last widening worth a note, or none */
    haul_example widening;   /* the value that brought the present type */
    haul_example first_text; /* the first row's value, if that is text */
} haul_field_stats;

/* Whether the field has shown all of a set of evidence. */
haul_inline bool
haul_stats_show(const haul_field_stats *stats, unsigned evidence)
{
    return (stats->evidence & evidence) == evidence;
}

#endif
