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

typedef struct haul_field_stats
{
    haul_inferred_type type; /* that holds all the values */
    unsigned evidence;       /* of all the values */
    haul_example first_with[HAUL_EVIDENCE_COUNT];
    bool filled;             /* some row has a value */
    haul_inferred_type was;  /* before the last widening that is worth telling of; or none */
    haul_example widening;   /* the value that brought the present type */
    haul_example first_text; /* if the first row has text */
} haul_field_stats;

/* Whether the field has shown all of a set of evidence. */
haul_inline bool
haul_stats_show(const haul_field_stats *stats, unsigned evidence)
{
    return (stats->evidence & evidence) == evidence;
}

#endif
