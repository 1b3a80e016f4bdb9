/*
 * dialect.c: finds a file's delimiter and quoting, by reading its start in each likely way.
 *
 * The right reading gives rows of one width and no misplaced quote.  Where two do equally well and
 * nothing tells them apart, the user is asked.
 */
#include "cli/detect/header.h"

#include <strings.h>

/* How far down a header's names are looked for. */
#define NAME_ROWS 30

/* Fewer quoted fields than this do not show that the file's writer quotes. */
#define TELLING_QUOTES 4

static const char delimiters[] = {',', ';', '\t', '|'};

/* Evidence for a delimiter, strongest first; more is better. */
typedef enum merit
{
    MERIT_NAMES,     /* columns of the table that one row names */
    MERIT_AGREEMENT, /* rows of the usual width, per thousand */
    MERIT_FITS,      /* that width is the table's */
    MERIT_AS_NAMED,  /* commas in a .csv file, with quotes that are all in place */
    MERIT_TAB,       /* tabs are rare in values */
    MERIT_QUOTES,    /* minus the misplaced quotes */
    MERIT_DECIMALS,  /* the commas that it leaves in cells are all in numbers */
    MERIT_FIRST_ROW, /* the first row has the usual width */
    MERIT_COUNT
} merit;

typedef struct candidate
{
    haul_dialect dialect;
    size_t width;
    long merits[MERIT_COUNT];
} candidate;

static void
take(const haul_findings *found, const haul_dialect *dialect, haul_sample *sample)
{
    haul_sample_take(sample, &found->start, found->start_is_whole, dialect);
}

static size_t
misplaced_quotes(const haul_sample *sample)
{
    return sample->mender.literal_quotes + sample->mender.stray_quotes;
}

/* Every field of the first row is quoted, and there is more than one. */
static bool
first_row_is_quoted(const haul_sample *sample)
{
    const haul_sample_row *row = &sample->rows[sample->first];
    const char border[] = {sample->mender.dialect.quote, sample->mender.dialect.delimiter,
                           sample->mender.dialect.quote};

    return sample->counted > 0 && row->data[0] == border[0] &&
           memmem(row->data, row->length, border, sizeof(border)) != NULL;
}

/* Keeps the other way of quoting if it explains every quote, and does something useful. */
static void
try_quoting(const haul_findings *found, haul_dialect other, haul_sample *sample)
{
    haul_sample trial = {0};
    bool better;

    take(found, &other, &trial);
    if (other.quote != sample->mender.dialect.quote)
        better = trial.mender.stray_quotes == 0 && trial.mender.quoted_fields > 0 &&
                 (first_row_is_quoted(&trial) ||
                  (trial.mender.quoted_fields >= TELLING_QUOTES &&
                   haul_sample_quotes_all_text(&trial, found->options, NULL)) ||
                  (trial.agreeing == trial.counted && sample->agreeing < sample->counted));
    else
        better = misplaced_quotes(&trial) == 0;
    if (better)
    {
        haul_sample_free(sample);
        *sample = trial;
    }
    else
        haul_sample_free(&trial);
}

static void
take_with_best_quoting(const haul_findings *found, char delimiter, haul_sample *sample)
{
    const haul_file_options *options = found->options;
    const haul_buffer *start = &found->start;
    char quote = (char) (options->quote != '\0' ? options->quote : '"');
    haul_dialect dialect = {.csv = true,
                            .delimiter = delimiter,
                            .quote = quote,
                            .escape = (char) (options->escape != '\0' ? options->escape : quote),
                            .no_quote = options->no_quote,
                            .strict = options->strict};

    take(found, &dialect, sample);
    if (options->strict || options->no_quote || options->escape != '\0')
        return;
    if (sample->mender.stray_quotes > 0 &&
        memmem(start->data, start->length, (char[]){'\\', quote}, 2) != NULL)
    {
        dialect.escape = '\\';
        try_quoting(found, dialect, sample);
    }
    else if (options->quote == '\0' && sample->mender.quoted_fields == 0 && delimiter != '\'' &&
             memchr(start->data, '\'', start->length) != NULL)
    {
        dialect.quote = dialect.escape = '\'';
        try_quoting(found, dialect, sample);
    }
}

static long
most_names(const haul_sample *sample, const haul_name_index *table)
{
    size_t most = 0;

    for (size_t i = 0; i < haul_min(sample->count, NAME_ROWS); i++)
    {
        const haul_sample_row *row = &sample->rows[i];
        size_t names = 0;

        for (size_t field = 0; field < row->width && row->width > 1; field++)
            names += haul_look_up(table, row->cells[field].data, true) != HAUL_NO_COLUMN;
        if (2 * names >= row->filled && (names > 1 || i == sample->first))
            most = haul_max(most, names);
    }
    return (long) most;
}

static bool
commas_are_in_numbers(const haul_sample *sample)
{
    bool any = false;

    for (const haul_sample_row *row = sample->rows; row < sample->rows + sample->count; row++)
        for (size_t field = 0; field < row->width && row->width == sample->width; field++)
            if (strchr(row->cells[field].data, ',') != NULL)
            {
                if (!haul_number_read(haul_trimmed(row->cells[field]), ',', NULL).valid)
                    return false;
                any = true;
            }
    return any;
}

static bool
is_named_for(const haul_findings *found, const candidate *reading)
{
    return found->flavour == HAUL_FLAVOUR_CSV && reading->dialect.delimiter == ',';
}

/* False if the delimiter does not split the file at all. */
static bool
weigh(const haul_findings *found, const haul_sample *sample, const haul_name_index *table,
      bool one_column, candidate *result)
{
    const haul_sample_row *first = &sample->rows[sample->first];
    long *merits = result->merits;

    if (sample->count == 0)
        return false;
    result->dialect = sample->mender.dialect;
    result->width = sample->width;
    merits[MERIT_NAMES] = most_names(sample, table);
    merits[MERIT_AGREEMENT] =
        sample->width > 1 ? (long) (1000 * sample->agreeing / haul_max(sample->counted, 1)) : 0;
    merits[MERIT_FITS] = sample->width == table->count;
    merits[MERIT_QUOTES] = -(long) misplaced_quotes(sample);
    merits[MERIT_DECIMALS] = commas_are_in_numbers(sample);
    merits[MERIT_FIRST_ROW] = first->width == sample->width;
    merits[MERIT_AS_NAMED] = is_named_for(found, result) && sample->mender.quoted_fields > 0 &&
                             misplaced_quotes(sample) == 0;
    merits[MERIT_TAB] = result->dialect.delimiter == '\t';
    return merits[MERIT_NAMES] > 0 ||
           (!one_column && (first->width > 1 || merits[MERIT_AGREEMENT] >= 400));
}

static long
compare(const candidate *a, const candidate *b)
{
    for (size_t i = 0; i < MERIT_COUNT; i++)
        if (a->merits[i] != b->merits[i])
            return a->merits[i] - b->merits[i];
    return 0;
}

/* Whether both give rows of one width, and only weak evidence tells them apart. */
static bool
are_close(const haul_findings *found, const candidate *a, const candidate *b)
{
    bool named_for_tabs = found->flavour == HAUL_FLAVOUR_TSV || found->flavour == HAUL_FLAVOUR_TEXT;

    return a->merits[MERIT_AGREEMENT] == 1000 &&
           memcmp(a->merits, b->merits, MERIT_TAB * sizeof(long)) == 0 &&
           (a->merits[MERIT_TAB] == b->merits[MERIT_TAB]
                ? a->merits[MERIT_QUOTES] == b->merits[MERIT_QUOTES]
                : !named_for_tabs);
}

/* Whether the commas of a .csv file lost to tabs or the like only through some uneven rows. */
static bool
may_have_bad_rows(const haul_findings *found, const candidate *commas, const candidate *best)
{
    return is_named_for(found, commas) && !is_named_for(found, best) &&
           commas->width >= best->width &&
           commas->merits[MERIT_NAMES] == best->merits[MERIT_NAMES] &&
           commas->merits[MERIT_FITS] >= best->merits[MERIT_FITS] &&
           commas->merits[MERIT_QUOTES] >= best->merits[MERIT_QUOTES] &&
           commas->merits[MERIT_AGREEMENT] >= 500 && commas->merits[MERIT_FIRST_ROW] &&
           !best->merits[MERIT_DECIMALS];
}

static char
usual_delimiter(const haul_findings *found)
{
    return found->flavour == HAUL_FLAVOUR_TSV || found->flavour == HAUL_FLAVOUR_TEXT ? '\t' : ',';
}

static bool
choose_delimiter(haul_findings *found, const haul_target *target, haul_sample *sample,
                 char *delimiter, haul_problem *problem)
{
    haul_pool pool = {0};
    haul_name_index table = haul_index_target(&pool, target);
    bool one_column = table.count == 1 && found->options->columns == NULL;
    candidate best = {.dialect.delimiter = usual_delimiter(found)};
    candidate commas = {0};
    bool any = false;
    bool guessed = false;
    char rival = '\0';

    for (size_t i = 0; i < sizeof(delimiters); i++)
    {
        candidate next;

        if (memchr(found->start.data, delimiters[i], found->start.length) == NULL ||
            delimiters[i] == found->options->quote)
            continue;
        take_with_best_quoting(found, delimiters[i], sample);
        if (!weigh(found, sample, &table, one_column, &next))
            continue;
        if (delimiters[i] == ',')
            commas = next;
        if (any && (compare(&next, &best) > 0 || !guessed))
            guessed = are_close(found, &next, &best);
        if (!any || compare(&next, &best) > 0)
        {
            best = next;
            rival = '\0';
        }
        else if (compare(&next, &best) == 0)
            rival = delimiters[i];
        any = true;
    }
    haul_pool_free(&pool);
    *delimiter = best.dialect.delimiter;
    if (rival == '\0' && (guessed || may_have_bad_rows(found, &commas, &best)))
        haul_guess(found, "Say which with --delimiter.",
                   "the fields are taken to be separated by \"%c\", but another delimiter fits too",
                   *delimiter);
    if (rival == '\0')
        return true;
    haul_refuse(problem, HAUL_ERROR_DATA, 0, "the fields could be separated by \"%c\" or by \"%c\"",
                *delimiter, rival);
    return haul_advise(problem, "Say which with --delimiter.");
}

/* Excel's way to name the delimiter: a first line such as sep=; which it may also quote or pad. */
static char
take_sep_line(haul_findings *found)
{
    haul_buffer *start = &found->start;
    size_t at = start->length > 0 && start->data[0] == '"';
    char delimiter;

    if (start->length < at + 6 || strncasecmp(start->data + at, "sep=", 4) != 0 ||
        haul_parse_character((char[]){start->data[at + 4], '\0'}, &delimiter) != NULL)
        return '\0';
    for (at += 5; at < start->length && (start->data[at] == '"' || start->data[at] == delimiter);)
        at++;
    if (at == start->length || (start->data[at] != '\r' && start->data[at] != '\n'))
        return '\0';
    at += 1 + (at + 1 < start->length && start->data[at] == '\r' && start->data[at + 1] == '\n');
    start->length -= at;
    memmove(start->data, start->data + at, start->length);
    found->skipped_unseen++;
    found->by_hand = true;
    return delimiter;
}

/* The number of parts that runs of a byte split a text into, and whether one is a number. */
static size_t
count_parts(const char *text, char separator, bool *has_number)
{
    const char set[] = {separator, '\0'};
    size_t parts = 0;

    for (; *(text += strspn(text, set)) != '\0'; parts++)
    {
        haul_cell part = {.data = text, .length = (uint32_t) strcspn(text, set)};

        *has_number |= haul_number_read(part, '.', NULL).valid;
        text += part.length;
    }
    return parts;
}

/* Whether every line of a file of one field has the same several parts, with numbers among them. */
static bool
splits_evenly(const haul_findings *found, const haul_sample *sample, char separator)
{
    bool has_number = false;
    size_t parts = count_parts(sample->rows[sample->first].cells[0].data, separator, &has_number);

    for (const haul_sample_row *row = sample->rows; row < sample->rows + sample->count; row++)
        if (row->filled > 0 && row->data[0] != '#' &&
            (count_parts(row->cells[0].data, separator, &has_number) != parts ||
             haul_is_typed(found->options, row->cells[0])))
            return false;
    return parts > 1 && has_number;
}

static void
doubt_single_field(haul_findings *found, const haul_sample *sample)
{
    static const char rare_delimiters[] = {' ', ':', '^', '~', '\x01', '\x1F'};

    for (size_t i = 0; i < sizeof(rare_delimiters) && sample->counted > 1; i++)
        if (splits_evenly(found, sample, rare_delimiters[i]))
        {
            haul_guess(found, "Name what separates the fields with --delimiter.",
                       "each line is taken for one field, but could be several separated by \"%c\"",
                       rare_delimiters[i]);
            return;
        }
}

/* Warns where apostrophes around text could be either quotes or a part of the text. */
static void
doubt_apostrophes(haul_findings *found, const haul_sample *sample)
{
    const char *hint = "Pass --quote \"'\" if they are quotes, or else --quote '\"'.";
    haul_dialect other = found->dialect;
    haul_sample trial = {0};
    size_t fields;

    if (other.quote == '\'')
    {
        if (!haul_sample_quotes_all_text(sample, found->options, &fields) || fields < 2 ||
            sample->mender.quoted_fields < TELLING_QUOTES)
            haul_guess(found, hint, "apostrophes around values are taken for quotes");
        return;
    }
    if (sample->mender.quoted_fields > 0 || other.delimiter == '\'' ||
        memchr(found->start.data, '\'', found->start.length) == NULL)
        return;
    other.quote = other.escape = '\'';
    take(found, &other, &trial);
    if (trial.mender.stray_quotes == 0 && trial.mender.quoted_fields > 0 &&
        haul_sample_quotes_all_text(&trial, found->options, NULL))
        haul_guess(found, hint, "apostrophes around values are kept, but could be quotes");
    haul_sample_free(&trial);
}

static void
note_quoting(haul_findings *found, const haul_sample *sample)
{
    const haul_mender *seen = &sample->mender;
    const haul_sample_row *first = &sample->rows[sample->first];

    found->quotes_everything = first_row_is_quoted(sample);
    found->quotes_freely =
        found->quotes_everything ||
        (seen->quoted_fields >= TELLING_QUOTES && misplaced_quotes(sample) == 0 &&
         (memchr(first->quoted, true, first->width) != NULL ||
          haul_sample_quotes_all_text(sample, found->options, NULL)));
    found->quotes_unproven = !found->quotes_everything &&
                             (seen->quoted_fields < TELLING_QUOTES || seen->literal_quotes > 0);
}

bool
haul_find_dialect(haul_findings *found, const haul_target *target, haul_sample *sample,
                  haul_problem *problem)
{
    const haul_file_options *options = found->options;
    char delimiter = (char) (options->strict ? '\0' : take_sep_line(found));
    char quote = (char) (options->quote != '\0' ? options->quote : '"');

    if (options->delimiter != '\0')
        delimiter = options->delimiter;
    else if (options->strict || (options->format != NULL && found->flavour != HAUL_FLAVOUR_CSV))
        delimiter = usual_delimiter(found);
    if (delimiter == '\0' && !choose_delimiter(found, target, sample, &delimiter, problem))
        return false;
    if (delimiter == quote || delimiter == options->escape)
        return haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                           "the delimiter cannot also be the quote or the escape");

    take_with_best_quoting(found, delimiter, sample);
    found->dialect = sample->mender.dialect;
    if (options->strict || sample->count == 0)
        return true;
    note_quoting(found, sample);
    if (options->quote == '\0' && !options->no_quote && options->escape == '\0')
        doubt_apostrophes(found, sample);
    if (sample->width == 1 && options->delimiter == '\0' && target == NULL)
        doubt_single_field(found, sample);
    return true;
}
