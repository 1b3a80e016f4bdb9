/*
 * format_choice.h: the options about a dump's files, and the choice of their format.
 */
#ifndef HAUL_DUMP_FORMAT_CHOICE_H
#define HAUL_DUMP_FORMAT_CHOICE_H

#include "cli/commands/dump/encoder.h"
#include "cli/commands/dump/layout.h"

/* The options about the file, as given; haul_dump_choose_format() sets `format` if it was not. */
typedef struct haul_dump_flags
{
    const char *path;
    const char *format;
    const char *compress;
    const char *delimiter;
    const char *null;
    bool header, no_header, escape_formulas;
    const char *encoding, *decimal;
    bool bom, find_precision;
    uint64_t split_bytes;
    const char *partition_by;
    haul_strings options; /* of --format-option */
} haul_dump_flags;

/* The flags that set a haul_dump_flags, in their groups. */
extern const haul_flag haul_dump_output_flags[], haul_dump_part_flags[],
    haul_dump_spreadsheet_flags[];

/* Whether a name is that of a file, and so not of a folder. */
bool haul_dump_names_file(const char *path);

/*
 * Sets the encoder's format and options, and the layout, by the flags and the output's name.  A
 * folder's name says nothing of the format.  Throws if the flags do not go together.
 */
void haul_dump_choose_format(haul_dump_flags *flags, bool is_folder, haul_dump_encoder *encoder,
                             haul_dump_layout *layout);

#endif
