/*
 * recall.c: finds the record of a file of rejects, and turns it back into options and rules.
 *
 * The file has been in an editor meanwhile.  So the record gives way to the command line, and to a
 * file that is plainly saved in another encoding or with another delimiter.
 */
#include "cli/detect/steps.h"

#include "cli/detect/detect.h"
#include "cli/input/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

/* So much of the file is compared with its record. */
#define START_BYTES ((size_t) 1 << 20)

/* The place of "options" in HAUL_REASONS_HEADING; "spellings" follows it. */
#define OPTIONS_FIELD 8

/*
 * Takes the next field of a line of CSV or, with `shell`, the next word of a command line, and
 * unquotes it in place.  CSV doubles a quote inside quotes; the shell has a backslash outside them.
 */
static char *
take_token(char **line, bool shell)
{
    const char *ends = shell ? " " : ",\n";
    char quote = shell ? '\'' : '"';
    char *token = *line;
    char *from = token;
    char *to = token;

    for (bool quoted = false; *from != '\0' && (quoted || strchr(ends, *from) == NULL); from++)
        if (shell ? !quoted && from[0] == '\\' && from[1] != '\0'
                  : quoted && from[0] == quote && from[1] == quote)
            *to++ = *++from;
        else if (*from == quote)
            quoted = !quoted;
        else
            *to++ = *from;
    *line = from + (*from != '\0');
    *to = '\0';
    return token;
}

/*
 * Returns the options of the file of rejects with that `number`, from 1, in a file of reasons, and
 * sets *rules to its spellings; or returns NULL.
 */
static char *
read_record(haul_arena *arena, const char *reasons, unsigned long number, const char **rules)
{
    FILE *file = haul_location_open_stdio(reasons);
    char *line = NULL;
    char *record = NULL;
    size_t size = 0;
    bool fits = file != NULL && getline(&line, &size, file) > 0 &&
                strncmp(line, HAUL_REASONS_HEADING, strlen(HAUL_REASONS_HEADING) - 1) == 0;

    while (fits && record == NULL && getline(&line, &size, file) > 0)
    {
        char *rest = line;
        const char *options;

        for (int field = 0; field < OPTIONS_FIELD; field++)
            (void) take_token(&rest, /* shell = */ false);
        options = take_token(&rest, /* shell = */ false);
        if (*options != '\0' && --number == 0)
        {
            record = haul_arena_format(arena, "%s", options);
            *rules = haul_arena_format(arena, "%s", take_token(&rest, /* shell = */ false));
        }
    }
    free(line);
    if (file != NULL)
        (void) fclose(file);
    return record;
}

/*
 * Returns the recorded options for a path, or NULL, and sets the name of the file that has them.
 * The record of bad.csv is the first in bad.csv.reasons, and that of bad.2.csv the second.
 */
static char *
find_record(haul_arena *arena, const char *path, const char **reasons, const char **rules)
{
    const char *base = strrchr(path, '/') != NULL ? strrchr(path, '/') : path;
    char *record;

    *reasons = haul_arena_format(arena, "%s.reasons", path);
    record = read_record(arena, *reasons, 1, rules);
    for (const char *dot = base; record == NULL && (dot = strchr(dot, '.')) != NULL; dot++)
    {
        char *suffix;
        unsigned long number = strtoul(dot + 1, &suffix, 10);

        if (!haul_is_digit(dot[1]) || number < 2 ||
            (*suffix != '\0' && suffix != strrchr(base, '.')))
            continue;
        *reasons = haul_arena_format(arena, "%.*s%s.reasons", (int) (dot - path), path, suffix);
        record = read_record(arena, *reasons, number, rules);
    }
    return record;
}

/* Cuts the folders off the end of recorded options, and returns them; or NULL if there are none. */
static const char *
cut_folders(char *record)
{
    char *path = strrchr(record, ' ');
    size_t mark = strlen(HAUL_RECORD_FOLDERS);

    if (path == NULL || path[strlen(path) - 1] != '/' || (size_t) (path - record) < mark ||
        strncmp(path - mark, HAUL_RECORD_FOLDERS, mark) != 0)
        return NULL;
    *(path - mark) = '\0';
    return path + 1;
}

/* Parses recorded options in place. False if one, or its value, is unknown to this release. */
static bool
parse_record(char *record, haul_file_options *options)
{
    while (*record != '\0')
    {
        const char *word = take_token(&record, true);
        const haul_flag *option =
            strncmp(word, "--", 2) == 0 ? haul_find_file_flag(word + 2) : NULL;

        if (option == NULL || (option->value_name != NULL && *record == '\0') ||
            haul_flag_set(option, options, option->value_name ? take_token(&record, true) : NULL) !=
                NULL)
            return false;
    }
    return options->format != NULL;
}

/*
 * Compares the recorded options, `kept`, with the file as it is now.  Clears kept->encoding if the
 * file shows another encoding.  Returns false if the file's header has another delimiter.
 */
static bool
check_against_file(haul_detector *detector, const haul_file_options *given, haul_file_options *kept)
{
    haul_file_profile *profile = detector->profile;
    char *start = haul_alloc(START_BYTES + HAUL_PADDING, 1);
    haul_location *location = detector->file->location;
    ssize_t got = location->routine->read_at(location, start, START_BYTES, 0);
    size_t length = got > 0 ? haul_clip(start, (size_t) got, START_BYTES - 1) : 0;
    bool has_delimiter = memchr(start, kept->delimiter, strcspn(start, "\r\n")) != NULL;
    bool has_another = kept->header == HAUL_YES && strcspn(start, ",;\t|") < strcspn(start, "\r\n");
    bool is_ascii = true;

    for (size_t i = 0; i < length; i++)
        is_ascii &= (start[i] & 0x80) == 0;
    if (memcmp(start, "\xEF\xBB\xBF", 3) == 0 || memcmp(start, "\xFF\xFE", 2) == 0 ||
        memcmp(start, "\xFE\xFF", 2) == 0)
        kept->encoding = NULL;
    else if (!is_ascii && profile->host->valid_utf8(start, length) == length)
    {
        /* A few bytes of another encoding can be valid UTF-8 by chance. */
        if (given->encoding == NULL && kept->encoding != NULL &&
            strcasecmp(kept->encoding, "UTF-8") != 0 && strcasecmp(kept->encoding, "UTF8") != 0)
            haul_guess(profile, "Name its encoding with --encoding.",
                       "the rows were rejected in %s, but are taken to have been saved as UTF-8",
                       kept->encoding);
        kept->encoding = NULL;
    }
    free(start);
    return has_delimiter || !has_another || haul_splits_fields(kept);
}

/* Fills in from the recorded options, `kept`, what the command line has left open. */
static void
complete_options(haul_file_options *options, const haul_file_options *kept)
{
#define OTHERWISE_KEPT(name) (options->name = options->name ? options->name : kept->name)
    if (options->quote == '\0' && !options->no_quote)
    {
        options->quote = kept->quote;
        options->no_quote = kept->no_quote;
        OTHERWISE_KEPT(escape);
    }
    if (options->delimiter == '\0')
    {
        options->separator = kept->separator;
        options->splits_at_spaces = kept->splits_at_spaces;
        options->width_list = kept->width_list;
        options->width_count = kept->width_count;
        memcpy(options->widths, kept->widths, sizeof(kept->widths));
    }
    if (options->null_count == 0)
        memcpy(options->nulls, kept->nulls, sizeof(kept->nulls));
    if (options->format_option_count == 0)
        memcpy(options->format_options, kept->format_options, sizeof(kept->format_options));
    OTHERWISE_KEPT(null_count);
    OTHERWISE_KEPT(format_option_count);
    OTHERWISE_KEPT(format);
    OTHERWISE_KEPT(encoding);
    OTHERWISE_KEPT(delimiter);
    OTHERWISE_KEPT(header);
    OTHERWISE_KEPT(columns);
    OTHERWISE_KEPT(decimal);
    OTHERWISE_KEPT(date_order);
    OTHERWISE_KEPT(skip_blank);
    OTHERWISE_KEPT(pad_short_rows);
    OTHERWISE_KEPT(ignores_extra);
    OTHERWISE_KEPT(strip_nul);
    OTHERWISE_KEPT(strict);
#undef OTHERWISE_KEPT

    /* A file of rejects has no title and no footer. */
    options->footer.given |= kept->delimiter != '\0';
    options->skip.given |= kept->delimiter != '\0';
}

/* The format that a record has for an input which was read with that --format. */
static const char *
recorded_format(const char *name)
{
    return strcasecmp(name, "tsv") == 0 ? "csv" : strcasecmp(name, "json") == 0 ? "jsonl" : name;
}

void
haul_recall_options(haul_detector *detector, const char *path)
{
    haul_file_profile *profile = detector->profile;
    const haul_file_options *given = profile->options;
    const char *reasons;
    char *record = detector->file->is_file && strcmp(path, "-") != 0
                       ? find_record(&profile->arena, path, &reasons, &detector->recalled_rules)
                       : NULL;
    haul_file_options kept = {0};
    haul_file_options *options;
    bool understood;

    if (record == NULL)
        return;
    (void) cut_folders(record);
    understood = parse_record(record, &kept) && check_against_file(detector, given, &kept);
    if (!understood)
        haul_warning("%s is no longer as %s describes it, and is examined afresh", path, reasons);
    if (!understood || (given->strict && !kept.strict) ||
        (given->format != NULL && strcasecmp(recorded_format(given->format), kept.format) != 0))
    {
        detector->recalled_rules = NULL;
        return;
    }
    options = haul_arena_array(&profile->arena, 1, sizeof(*options));
    *options = *given;
    complete_options(options, &kept);
    haul_note(profile, "these are rejected rows, and are read as %s records", reasons);
    profile->options = options;
}

void
haul_recall_folders(haul_arena *arena, const char *path, haul_file_place *place)
{
    const char *reasons, *rules, *folders;
    struct stat status;
    char *record = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                       ? find_record(arena, path, &reasons, &rules)
                       : NULL;

    if (record != NULL && (folders = cut_folders(record)) != NULL)
        *place = haul_file_place_of(arena, folders, 0);
}

size_t
haul_recalled_width(const haul_detector *detector)
{
    const char *rules = detector->recalled_rules;
    size_t words = 1;

    if (rules == NULL || *rules == '\0')
        return 0;
    for (const char *at = rules; *at != '\0'; at++)
        words += *at == ' ';
    for (const haul_trait_word *trait = haul_trait_words; trait->word != NULL; trait++)
        words -= strstr(rules, trait->word) != NULL;
    return words;
}

bool
haul_recall_rule(haul_detector *detector, size_t field)
{
    haul_file_profile *profile = detector->profile;
    const char *word = detector->recalled_rules;
    haul_field_rule *rule = &profile->rules[field];
    bool is_date = rule->role == HAUL_ROLE_DATE;

    if (word == NULL)
        return false;
    for (const haul_trait_word *trait = haul_trait_words; field == 0 && trait->word != NULL;
         trait++)
        *(bool *) ((char *) profile + trait->offset) = strstr(word, trait->word) != NULL;
    if (is_date ? profile->options->date_order != HAUL_ORDER_UNKNOWN
                : !haul_is_number_role(rule->role) || profile->options->decimal != '\0')
        return false;
    for (size_t i = 0; i < field && *word != '\0'; i++)
        word += strcspn(word, " ") + (strchr(word, ' ') != NULL);
    for (const haul_rule_word *known = haul_rule_words; known->word != NULL; known++)
        if (strcspn(word, " ") == strlen(known->word) &&
            strncmp(word, known->word, strlen(known->word)) == 0 &&
            is_date == (known->rule.order != HAUL_ORDER_UNKNOWN))
        {
            *rule = (haul_field_rule){rule->role, known->rule.order, known->rule.mark,
                                      known->rule.mark_is_sure};
            return true;
        }
    return false;
}
