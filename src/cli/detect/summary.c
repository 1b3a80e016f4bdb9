/*
 * summary.c: describes a file in one line, such as "csv, gzip, UTF-8, no header".
 */
#include "cli/detect/steps.h"

#include "cli/input/input_error.h"

#include <inttypes.h>

/* Appends what is unusual about the dialect, and where the header is. */
static void
describe_dialect(const haul_file_profile *profile, haul_buffer *line)
{
    const haul_dialect *dialect = &profile->dialect;
    const haul_file_options *options = profile->options;
    uint64_t above = profile->skipped_lines + profile->title_lines;

    if (options->width_count > 0)
        haul_putf(line, ", fixed widths");
    else if (options->splits_at_spaces)
        haul_putf(line, ", runs of spaces between fields");
    else if (options->separator != NULL)
        haul_putf(line, ", delimiter \"%s\"", options->separator);
    else if (dialect->delimiter != '\t' && profile->sheet == NULL)
        haul_putf(line, ", delimiter \"%c\"", dialect->delimiter);
    if (dialect->no_quote)
        haul_putf(line, ", no quotes");
    else if (dialect->csv && dialect->quote != '"')
        haul_putf(line, ", quote \"%c\"", dialect->quote);
    if (dialect->escape != dialect->quote)
        haul_putf(line, ", escape \"%c\"", dialect->escape);
    if (dialect->spaced)
        haul_putf(line, ", a space after each delimiter");
    if (profile->newline[0] == '\r')
        haul_putf(line, ", %s line ends", profile->newline[1] == '\n' ? "CRLF" : "CR");
    if (above > 0)
        haul_putf(line, ", %" PRIu64 " line%s skipped at the top", above, haul_plural(above));
    if (profile->header_names != NULL)
        haul_putf(line, ", header on line %" PRIu64, above + 1);
    else
        haul_putf(line, ", no header");
}

void
haul_summarise(haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    haul_buffer line = {0};
    bool comma = false;

    profile->charset = haul_input_file_charset(detector->file);
    haul_putf(&line, "%s", haul_format_label(profile));
    if (profile->compression != HAUL_COMPRESSION_NONE)
        haul_putf(&line, ", %s", haul_compression_name(profile->compression));
    if (profile->sheet != NULL)
        haul_putf(&line, ", sheet \"%s\"",
                  haul_excerpt_of(profile->sheet, strlen(profile->sheet)).text);
    else if (profile->unpacker != NULL)
        haul_putf(&line, ", %s", profile->unpacker->name);
    if (profile->textual && profile->sheet == NULL)
        haul_putf(&line, ", %s%s", profile->charset.name,
                  profile->charset.mark_length > 0 ? " with a byte-order mark" : "");
    if (profile->array_path != NULL)
        haul_putf(&line, ", rows in \"%s\"", profile->array_path);
    if (profile->delimited)
        describe_dialect(profile, &line);
    for (size_t field = 0; field < profile->field_count; field++)
        comma = comma || profile->rules[field].mark == ',';
    if (comma)
        haul_putf(&line, ", decimal comma");
    for (size_t field = 0; field < profile->field_count; field++)
        if (profile->rules[field].order != HAUL_ORDER_UNKNOWN)
            haul_putf(&line, ", %s dates in \"%s\"", haul_order_name(profile->rules[field].order),
                      profile->columns[field].name);
    profile->summary = haul_arena_text(&profile->arena, line.data, line.length);
    haul_buffer_free(&line);
}
