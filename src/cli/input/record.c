/*
 * record.c: words the record of how a file is read.
 */
#include "cli/input/record.h"

#include <ctype.h>

const haul_trait_word haul_trait_words[] = {
    {"guessed-text", offsetof(haul_file_profile, text_guessed)},
    {"octal", offsetof(haul_file_profile, text_has_octal)},
    {"joined-lines", offsetof(haul_file_profile, text_has_line_ends)},
    {"backslash-null", offsetof(haul_file_profile, backslash_null)},
    {"escaped-newlines", offsetof(haul_file_profile, escapes_newlines)},
    {"sheet-numbers", offsetof(haul_file_profile, has_sheet_numbers)},
    {NULL}};

/* "point?" means that the decimal point was assumed, and that no value has shown it. */
const haul_rule_word haul_rule_words[] = {{"point", {.mark = '.', .mark_is_sure = true}},
                                          {"point?", {.mark = '.'}},
                                          {"comma", {.mark = ',', .mark_is_sure = true}},
                                          {"DMY", {.order = HAUL_ORDER_DMY}},
                                          {"MDY", {.order = HAUL_ORDER_MDY}},
                                          {NULL}};

/* Appends an option to a command line, with its value in quotes if the shell needs them. */
static void
put_option(haul_buffer *line, const char *name, const char *value)
{
    bool plain = *value != '\0';

    for (const char *at = value; *at != '\0'; at++)
        plain &= isalnum((unsigned char) *at) || strchr(",.=_-", *at) != NULL;
    haul_putf(line, "%s--%s %s", line->length > 0 ? " " : "", name, plain ? "" : "'");
    for (; *value != '\0'; value++)
        haul_putf(line, *value == '\'' ? "'\\''" : "%c", *value);
    haul_putf(line, "%s", plain ? "" : "'");
}

/* Appends an option whose value is one character. */
static void
put_character(haul_buffer *line, const char *name, char character)
{
    put_option(line, name, character == '\t' ? "tab" : (char[]){character, '\0'});
}

/* Appends the options for the delimiter, the quoting and the header. */
static void
put_dialect(haul_buffer *line, const haul_file_profile *profile)
{
    const haul_dialect *dialect = &profile->dialect;
    const haul_file_options *given = profile->options;

    if (given->width_count > 0)
        put_option(line, "widths", given->width_list);
    else if (haul_splits_fields(given))
        put_option(line, "delimiter", given->splits_at_spaces ? "spaces" : given->separator);
    else
        put_character(line, "delimiter", dialect->delimiter);
    if (dialect->no_quote)
        put_option(line, "quote", "none");
    else if (dialect->csv)
    {
        put_character(line, "quote", dialect->quote);
        put_character(line, "escape", dialect->escape);
    }
    haul_putf(line, profile->header_names != NULL ? " --header" : " --no-header");
}

char *
haul_record_options(const haul_file_profile *profile)
{
    const haul_file_options *given = profile->options;
    haul_buffer line = {0};

    put_option(&line, "format", profile->format->name);

    /* A byte-order mark names the encoding itself, and an open charset is not yet decided. */
    if (profile->textual && profile->charset.mark_length == 0 && !profile->charset.open)
        put_option(&line, "encoding",
                   given->encoding != NULL ? given->encoding : profile->charset.name);
    if (profile->delimited)
        put_dialect(&line, profile);
    for (size_t i = 0; i < given->null_count; i++)
        put_option(&line, "null", given->nulls[i]);
    for (size_t i = 0; i < given->format_option_count; i++)
        put_option(&line, "format-option", given->format_options[i]);
    if (given->columns != NULL)
        put_option(&line, "columns", given->columns);
    if (given->decimal != '\0')
        put_option(&line, "decimal", given->decimal == '.' ? "point" : "comma");
    if (given->date_order != HAUL_ORDER_UNKNOWN)
        put_option(&line, "date-format", haul_order_name(given->date_order));
    if (given->skip_blank != HAUL_DETECT)
        put_option(&line, "blank-rows", given->skip_blank == HAUL_YES ? "skip" : "keep");
    if (given->ignores_extra == HAUL_YES)
        put_option(&line, "extra-columns", "ignore");
    haul_putf(&line, "%s%s%s", given->pad_short_rows ? " --pad-short-rows" : "",
              given->strip_nul ? " --strip-nul" : "", given->strict ? " --strict" : "");
    return line.data;
}

char *
haul_record_spellings(const haul_file_profile *profile, haul_buffer *layout)
{
    haul_buffer line = {0};

    for (size_t field = 0; field < profile->field_count; field++)
    {
        const haul_field_rule *rule = &profile->rules[field];
        const char *word = "-";

        for (size_t i = 0; haul_rule_words[i].word != NULL; i++)
            if (rule->mark == haul_rule_words[i].rule.mark &&
                rule->order == haul_rule_words[i].rule.order &&
                rule->mark_is_sure == haul_rule_words[i].rule.mark_is_sure)
                word = haul_rule_words[i].word;
        haul_putf(&line, "%s%s", field > 0 ? " " : "", word);
        if (rule->mark == ',')
            haul_putf(layout, " %zu", field);
    }
    for (const haul_trait_word *trait = haul_trait_words; trait->word != NULL; trait++)
        if (*((const bool *) ((const char *) profile + trait->offset)))
        {
            haul_putf(&line, " %s", trait->word);
            haul_putf(layout, " %s", trait->word);
        }
    return line.data;
}
