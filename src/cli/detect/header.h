/*
 * header.h: tells a header, and a title above it, from rows of data.
 */
#ifndef HAUL_SNIFF_HEADER_H
#define HAUL_SNIFF_HEADER_H

#include "cli/detect/names.h"

/* ---- header.c ---- */

/* What rows are judged against. */
typedef struct haul_inquiry
{
    const haul_file_options *options;
    const haul_target *target; /* or NULL */
    const haul_sample *sample;
    haul_name_index known; /* the table's names, and the fields that --columns mentions */

    /* The columns that the fields would fill by position; an entry is NULL if it is skipped. */
    const haul_column **placed;
    size_t placed_count;
} haul_inquiry;

typedef enum haul_verdict
{
    HAUL_VERDICT_DATA,
    HAUL_VERDICT_UNCLEAR,
    HAUL_VERDICT_WORDS, /* words above words, in a file that is to have a new table */
    HAUL_VERDICT_HEADER,
    HAUL_VERDICT_NAMES /* nothing but the table's names */
} haul_verdict;

typedef struct haul_judgement
{
    haul_verdict verdict;
    bool guessed;       /* the evidence is weak, or some of it points the other way */
    bool named;         /* most cells are known names */
    size_t outstanding; /* words that would not be values of their fields */
} haul_judgement;

haul_inquiry haul_inquire(haul_pool *pool, const haul_file_options *options,
                          const haul_target *target, const haul_sample *sample);
haul_judgement haul_judge_row(const haul_inquiry *ask, size_t index);

/* Whether a cell is a number, a date or the like, which would be an odd name. */
bool haul_is_typed(const haul_file_options *options, haul_cell cell);

/* ---- title.c ---- */

typedef struct haul_heading
{
    size_t row;     /* the header, or else the first row that is not blank */
    bool is_header; /* the rows above a header are a title */
    bool header_guessed, title_guessed;
    bool continues; /* the row below the header looks like a header too */
} haul_heading;

bool haul_find_heading(const haul_findings *found, const haul_target *target,
                       const haul_sample *sample, haul_heading *heading, haul_problem *problem);

#endif
