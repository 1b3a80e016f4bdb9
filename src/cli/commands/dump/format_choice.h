/*
 * format_choice.h: the options about a dump's files, and the choice of their format.
 */
#ifndef HAUL_DUMP_FORMAT_CHOICE_H
#define HAUL_DUMP_FORMAT_CHOICE_H

#include "cli/commands/dump/encoder.h"
#include "core/io/compress.h"

/* The options about the file, as given; haul_dump_choose_format() sets `format` if it was not. */
typedef struct haul_dump_flags
{
    const char *path;
    const char *format;
    const char *compress;
    const char *delimiter;
    const char *null;
    bool header, no_header, escape_formulas;
    haul_strings options; /* of --format-option */
} haul_dump_flags;

/* The flags that set a haul_dump_flags. */
extern const haul_flag haul_dump_output_flags[];

/* Sets the encoder's format by the options or the file's name.  Returns the compression. */
haul_compression haul_dump_choose_format(haul_dump_encoder *encoder, haul_dump_flags *flags);

/* Turns the command's options into those of the format's writer. */
void haul_dump_choose_options(haul_dump_encoder *encoder, const haul_dump_flags *flags);

/* The suffix by which a load knows a format and a compression, from malloc. */
char *haul_dump_suffix(const haul_format *format, const char *name, haul_compression compression);

#endif
