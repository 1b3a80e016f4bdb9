/*
 * header.h: judges whether a row of cells is a header.
 */
#ifndef HAUL_DETECT_HEADER_H
#define HAUL_DETECT_HEADER_H

#include "cli/detect/cell_grid.h"
#include "cli/input/file_profile.h"
#include "cli/input/name_index.h"

/* What rows are judged against. */
typedef struct haul_header_context
{
    const haul_file_options *options;
    const haul_column_list *target; /* or NULL */
    const haul_cell_grid *grid;
    haul_name_index known; /* the table's names, and the fields that --columns mentions */

    /* The columns that the fields would fill by position; an entry is NULL if it is skipped. */
    const haul_column **placed;
    size_t placed_count;
} haul_header_context;

/* What a row is taken for, from the least to the most like a header. */
typedef enum haul_verdict
{
    HAUL_VERDICT_DATA,
    HAUL_VERDICT_UNCLEAR, /* the user must say */
    HAUL_VERDICT_WORDS,   /* words above words, in a file that is to have a new table */
    HAUL_VERDICT_HEADER,
    HAUL_VERDICT_NAMES /* nothing but the table's names */
} haul_verdict;

/* The conclusion about whether one row is a header, and the strength of its evidence. */
typedef struct haul_judgement
{
    haul_verdict verdict;
    bool guessed;       /* the evidence is weak, or some of it points the other way */
    bool named;         /* most cells are names in haul_header_context.known */
    size_t outstanding; /* how many cells are words that could not be values of their fields */
} haul_judgement;

/* Builds the context in the arena, with the profile's options and mappings.  target may be NULL. */
haul_header_context haul_header_context_of(haul_arena *arena, const haul_file_profile *profile,
                                           const haul_column_list *target,
                                           const haul_cell_grid *grid);

/* Judges a row of the grid by the known names, and by the rows below it. */
haul_judgement haul_judge_row(const haul_header_context *context, size_t index);

#endif
