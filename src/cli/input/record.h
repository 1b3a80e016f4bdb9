/*
 * record.h: writes down how an input is read, for its files of rejects.
 *
 * A few rows show too little for detection, which could then read other values in them.  So the
 * file of reasons records, beside the first row of each file of rejects, the options that read it
 * and how each field spells numbers and dates.  recall.h reads that record.
 */
#ifndef HAUL_SNIFF_RECORD_H
#define HAUL_SNIFF_RECORD_H

#include "cli/detect/sniff.h"

#define HAUL_REASONS_HEADING                                                                       \
    "version,file,line,column,sqlstate,reason,saved_in,saved_row,options,spellings\n"

/* The options for rows that pg_haul has spelled as CSV itself. */
#define HAUL_RECALL_OWN_CSV                                                                        \
    "--format csv --encoding UTF-8 --delimiter , --quote '\"' --escape '\"' --header --decimal "   \
    "point"

/* The options, in the shell's syntax, that read an open input's rows under its heading.  From
 * malloc. */
char *haul_record_options(const haul_input *input);

/*
 * A word for each field, from malloc.  Appends to layout what the input's summary leaves unsaid,
 * and what inputs must agree in for their rows to share a file.
 */
char *haul_record_spellings(const haul_input *input, haul_buffer *layout);

#endif
