/*
 * evidence.h: what one value shows about its column: a type, and evidence of how numbers and dates
 * are written.  Any thread.
 *
 * Nothing here chooses between two readings.  Detection gathers the evidence of a whole field for
 * that.
 */
#ifndef HAUL_INPUT_EVIDENCE_H
#define HAUL_INPUT_EVIDENCE_H

#include "cli/input/file_options.h"
#include "support/digits.h"
#include "support/infer_type.h"

/* What a value shows besides its type.  A set of these is a bit mask of HAUL_SHOWS(). */
typedef enum haul_evidence
{
    HAUL_EVIDENCE_POINT,         /* 1.5 */
    HAUL_EVIDENCE_COMMA,         /* 1,5 */
    HAUL_EVIDENCE_EITHER_POINT,  /* 1.234 */
    HAUL_EVIDENCE_EITHER_COMMA,  /* 1,234 */
    HAUL_EVIDENCE_FRACTION,      /* certainly a number with a fraction */
    HAUL_EVIDENCE_ODD_GROUPS,    /* 555 123 456, 192.168.100.200 */
    HAUL_EVIDENCE_NOT_FINITE,    /* NaN, Infinity */
    HAUL_EVIDENCE_FINITE,        /* any other number */
    HAUL_EVIDENCE_DMY,           /* 31/12/2024 */
    HAUL_EVIDENCE_MDY,           /* 12/31/2024 */
    HAUL_EVIDENCE_EITHER_ORDER,  /* 01/02/2024 */
    HAUL_EVIDENCE_SHORT_YEAR,    /* 01/02/24 */
    HAUL_EVIDENCE_TRUE_LETTER,   /* t */
    HAUL_EVIDENCE_FALSE_LETTER,  /* f */
    HAUL_EVIDENCE_UNMARKED,      /* 7 */
    HAUL_EVIDENCE_LIST,          /* 3,12 or 101,102: a number, or a list of whole numbers */
    HAUL_EVIDENCE_NO_LIST,       /* 3,05 or 1,234.5: a number with a comma, and no such list */
    HAUL_EVIDENCE_HARDLY_LIST,   /* 0,5 or -1,5 or 1,234: an unusual list */
    HAUL_EVIDENCE_ONE_DECIMAL,   /* 4,5 */
    HAUL_EVIDENCE_MORE_DECIMALS, /* 3,12 */

    /* What haul_judge_commas() concludes for a field with HAUL_EVIDENCE_LIST. */
    HAUL_EVIDENCE_KEPT_AS_LIST,
    HAUL_EVIDENCE_GUESSED_NUMBER,
    HAUL_EVIDENCE_COUNT
} haul_evidence;

#define HAUL_SHOWS(name) (1U << HAUL_EVIDENCE_##name)

/* The cell without the spaces and tabs around its value. */
haul_inline haul_cell
haul_trimmed(haul_cell cell)
{
    while (cell.length > 0 && (cell.data[0] == ' ' || cell.data[0] == '\t'))
        cell.data++, cell.length--;
    while (cell.length > 0 &&
           (cell.data[cell.length - 1] == ' ' || cell.data[cell.length - 1] == '\t'))
        cell.length--;
    return cell;
}

/*
 * The narrowest type that keeps a trimmed value whole, given --decimal and --date-format.  Adds to
 * *evidence, even if that type is text.
 */
haul_inferred_type haul_classify_value(haul_cell cell, const haul_file_options *options,
                                       unsigned *evidence);

/* Whether a cell is a number, a date or the like, which would be an odd name for a column. */
bool haul_is_typed(const haul_file_options *options, haul_cell cell);

/* Whether a cell is, in any case, one of a list of words that ends with NULL. */
bool haul_is_among(haul_cell cell, const char *const *words);

/* Whether the value is one of the usual ways to say that there is none, such as NA. */
bool haul_means_missing(haul_cell cell);

#endif
