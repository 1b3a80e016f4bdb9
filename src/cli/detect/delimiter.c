/*
 * delimiter.c: finds a file's delimiter and quoting, by reading its start in each likely way.
 *
 * The right reading gives rows of one width and no misplaced quote. Where two do equally well and
 * nothing tells them apart, the user is asked.
 */
#include "cli/detect/steps.h"

#include "cli/input/name_index.h"
#include "cli/input/number.h"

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

/* One way to read the file, and its score. */
typedef struct candidate
{
    char delimiter;
    size_t width; /* 0 if there is no such reading */
    long merits[MERIT_COUNT];
} candidate;

static size_t
misplaced_quotes(const haul_sample *sample)
{
    return sample->normalizer.literal_quotes + sample->normalizer.stray_quotes;
}

/* Whether the first row starts with a quote, and has two quoted fields side by side. */
static bool
first_row_is_quoted(const haul_sample *sample)
{
    const haul_grid_row *row = &sample->grid.rows[sample->grid.first];
    const char border[] = {sample->normalizer.dialect.quote, sample->normalizer.dialect.delimiter,
                           sample->normalizer.dialect.quote};

    return sample->grid.counted > 0 && row->text.data[0] == border[0] &&
           memmem(row->text.data, row->text.length, border, sizeof(border)) != NULL;
}

/*
 * For a sample without quoted fields: takes a trial with the apostrophe as the quote, and returns
 * whether that encloses some fields and leaves none open.
 */
static bool
try_apostrophes(const haul_detector *detector, const haul_sample *sample, haul_sample *trial)
{
    haul_dialect dialect = sample->normalizer.dialect;

    if (sample->normalizer.quoted_fields > 0 || dialect.delimiter == '\'' ||
        memchr(detector->start.data, '\'', detector->start.length) == NULL)
        return false;
    dialect.quote = dialect.escape = '\'';
    haul_take_sample(detector, trial, &dialect);
    return trial->normalizer.stray_quotes == 0 && trial->normalizer.quoted_fields > 0;
}

/*
 * Takes a sample with this delimiter. Unless options say how the file quotes, this also tries a
 * backslash as the escape, or else the apostrophe as the quote.
 */
static void
take_with_best_quoting(const haul_detector *detector, char delimiter, haul_sample *sample)
{
    const haul_file_options *options = detector->profile->options;
    const haul_buffer *start = &detector->start;
    haul_dialect dialect = haul_given_dialect(options, delimiter);
    haul_sample trial = {0};
    bool better = false;

    haul_take_sample(detector, sample, &dialect);
    if (options->strict || options->no_quote || options->escape != '\0')
        return;
    if (sample->normalizer.stray_quotes > 0 &&
        memmem(start->data, start->length, (char[]){'\\', dialect.quote}, 2) != NULL)
    {
        dialect.escape = '\\';
        haul_take_sample(detector, &trial, &dialect);
        better = misplaced_quotes(&trial) == 0;
    }
    else if (options->quote == '\0' && try_apostrophes(detector, sample, &trial))
        better = first_row_is_quoted(&trial) ||
                 (trial.normalizer.quoted_fields >= TELLING_QUOTES &&
                  haul_grid_quoted_text(&trial.grid, options) > 0) ||
                 (trial.grid.agreeing == trial.grid.counted &&
                  sample->grid.agreeing < sample->grid.counted);

    haul_sample_free(better ? sample : &trial);
    if (better)
        *sample = trial;
}

/* The most of the table's names in one of the first rows, among rows that are mostly such names. */
static long
most_names(const haul_cell_grid *grid, const haul_name_index *table)
{
    size_t most = 0;

    for (size_t i = 0; i < haul_min(grid->count, NAME_ROWS); i++)
    {
        const haul_grid_row *row = &grid->rows[i];
        size_t names = 0;

        for (size_t field = 0; field < row->width && row->width > 1; field++)
            names +=
                haul_look_up(table, row->cells[field].data, /* loosely = */ true) != HAUL_NO_COLUMN;
        if (2 * names >= row->filled && (names > 1 || i == grid->first))
            most = haul_max(most, names);
    }
    return (long) most;
}

/* Whether some cells have commas, and all of those are numbers with a decimal comma. */
static bool
commas_are_in_numbers(const haul_cell_grid *grid)
{
    bool any = false;

    for (const haul_grid_row *row = grid->rows; row < grid->rows + grid->count; row++)
        for (size_t field = 0; field < row->width && row->width == grid->width; field++)
            if (strchr(row->cells[field].data, ',') != NULL)
            {
                if (!haul_number_read(haul_trimmed(row->cells[field]), ',', NULL).valid)
                    return false;
                any = true;
            }
    return any;
}

/* Whether the reading is by commas, and the file's name or --format says csv. */
static bool
is_named_for(const haul_detector *detector, const candidate *reading)
{
    return detector->named_format == HAUL_NAMED_CSV && reading->delimiter == ',';
}

/*
 * Scores the reading that a sample is in. Returns false if its delimiter does not split the file,
 * or if the table or the header has one column and no row has more of the table's names.
 */
static bool
weigh(const haul_detector *detector, const haul_sample *sample, const haul_name_index *table,
      bool one_column, candidate *result)
{
    const haul_cell_grid *grid = &sample->grid;
    const haul_grid_row *first = &grid->rows[grid->first];
    const haul_file_options *options = detector->profile->options;
    long *merits = result->merits;

    if (grid->count == 0)
        return false;
    result->delimiter = sample->normalizer.dialect.delimiter;
    result->width = grid->width;
    merits[MERIT_NAMES] = most_names(grid, table);
    merits[MERIT_AGREEMENT] =
        grid->width > 1 ? (long) (1000 * grid->agreeing / haul_max(grid->counted, 1)) : 0;
    merits[MERIT_FITS] = grid->width == table->count;
    merits[MERIT_QUOTES] = -(long) misplaced_quotes(sample);
    merits[MERIT_DECIMALS] = commas_are_in_numbers(grid);
    merits[MERIT_FIRST_ROW] = first->width == grid->width;
    merits[MERIT_AS_NAMED] = is_named_for(detector, result) &&
                             sample->normalizer.quoted_fields > 0 && misplaced_quotes(sample) == 0;
    merits[MERIT_TAB] = result->delimiter == '\t';

    one_column |=
        first->width == 1 && options->columns == NULL && options->header != HAUL_NO &&
        haul_look_up(table, first->cells[0].data, /* loosely = */ false) != HAUL_NO_COLUMN;

    /* Without names, the delimiter must split the first row, or two fifths of all rows alike. */
    return merits[MERIT_NAMES] > 0 ||
           (!one_column && (first->width > 1 || merits[MERIT_AGREEMENT] >= 400));
}

/* Positive if `a` is the better reading, by the first merit in which they differ; 0 for a tie. */
static long
compare(const candidate *a, const candidate *b)
{
    for (size_t i = 0; i < MERIT_COUNT; i++)
        if (a->merits[i] != b->merits[i])
            return a->merits[i] - b->merits[i];
    return 0;
}

/* The delimiter that the file's name or --format suggests. */
static char
usual_delimiter(const haul_detector *detector)
{
    return detector->named_format == HAUL_NAMED_TSV || detector->named_format == HAUL_NAMED_TEXT
               ? '\t'
               : ',';
}

/* Whether two readings both give rows of one width, and only weak evidence tells them apart. */
static bool
are_close(const haul_detector *detector, const candidate *a, const candidate *b)
{
    return a->merits[MERIT_AGREEMENT] == 1000 &&
           memcmp(a->merits, b->merits, MERIT_TAB * sizeof(long)) == 0 &&
           (a->merits[MERIT_TAB] == b->merits[MERIT_TAB]
                ? a->merits[MERIT_QUOTES] == b->merits[MERIT_QUOTES]
                : usual_delimiter(detector) != '\t');
}

/*
 * Whether a .csv file may be comma-separated after all: another delimiter has won, but only because
 * commas give some rows of another width.
 */
static bool
may_have_bad_rows(const haul_detector *detector, const candidate *commas, const candidate *best)
{
    return is_named_for(detector, commas) && !is_named_for(detector, best) &&
           commas->width >= best->width &&
           commas->merits[MERIT_NAMES] == best->merits[MERIT_NAMES] &&
           commas->merits[MERIT_FITS] >= best->merits[MERIT_FITS] &&
           commas->merits[MERIT_QUOTES] >= best->merits[MERIT_QUOTES] &&
           commas->merits[MERIT_AGREEMENT] >= 500 && commas->merits[MERIT_FIRST_ROW] &&
           !best->merits[MERIT_DECIMALS];
}

/*
 * Tries each likely delimiter, and returns the best. Warns of a close second, and throws for a tie.
 */
static char
choose_delimiter(haul_detector *detector, const haul_column_list *target, haul_sample *sample)
{
    haul_file_profile *profile = detector->profile;
    haul_arena arena = {0};
    haul_name_index table = haul_index_target(&arena, target);
    bool one_column = table.count == 1 && profile->options->columns == NULL;
    candidate best = {.delimiter = usual_delimiter(detector)};
    candidate commas = {0};
    bool guessed = false;
    char rival = '\0';

    for (size_t i = 0; i < sizeof(delimiters); i++)
    {
        candidate next;

        if (memchr(detector->start.data, delimiters[i], detector->start.length) == NULL ||
            delimiters[i] == profile->options->quote)
            continue;
        take_with_best_quoting(detector, delimiters[i], sample);
        if (!weigh(detector, sample, &table, one_column, &next))
            continue;
        if (delimiters[i] == ',')
            commas = next;
        if (best.width > 0 && (compare(&next, &best) > 0 || !guessed))
            guessed = are_close(detector, &next, &best);
        if (best.width == 0 || compare(&next, &best) > 0)
        {
            best = next;
            rival = '\0';
        }
        else if (compare(&next, &best) == 0)
            rival = delimiters[i];
    }
    haul_arena_free(&arena);
    if (rival != '\0')
        haul_refuse_file(profile, 0, "Say which with --delimiter.",
                         "the fields could be separated by \"%c\" or by \"%c\"", best.delimiter,
                         rival);
    if (guessed || may_have_bad_rows(detector, &commas, &best))
        haul_guess(profile, "Say which with --delimiter.",
                   "the fields are taken to be separated by \"%c\", but another delimiter fits too",
                   best.delimiter);
    return best.delimiter;
}

/*
 * Returns the delimiter that a first line such as sep=; names, and drops that line; or returns 0.
 * Excel writes such a line, and may quote it or pad it with delimiters.
 */
static char
take_sep_line(haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    haul_buffer *start = &detector->start;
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
    profile->skipped_lines++;
    profile->not_from_copy = true;
    return delimiter;
}

/*
 * The number of parts that runs of a byte split a text into. Sets *has_number if one is a number.
 */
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
splits_evenly(const haul_file_profile *profile, const haul_cell_grid *grid, char separator)
{
    bool has_number = false;
    size_t parts = count_parts(grid->rows[grid->first].cells[0].data, separator, &has_number);

    for (const haul_grid_row *row = grid->rows; row < grid->rows + grid->count; row++)
        if (row->filled > 0 && !row->is_comment &&
            (count_parts(row->cells[0].data, separator, &has_number) != parts ||
             haul_is_typed(profile->options, row->cells[0])))
            return false;
    return parts > 1 && has_number;
}

/* Warns if a file that is taken for one field splits evenly at some rarer delimiter. */
static void
doubt_single_field(haul_file_profile *profile, const haul_cell_grid *grid)
{
    static const char rare_delimiters[] = {' ', ':', '^', '~', '\x01', '\x1F'};

    for (size_t i = 0; i < sizeof(rare_delimiters) && grid->counted > 1; i++)
        if (splits_evenly(profile, grid, rare_delimiters[i]))
        {
            haul_guess(profile, "Name what separates the fields with --delimiter.",
                       "each line is taken for one field, but could be several separated by \"%c\"",
                       rare_delimiters[i]);
            return;
        }
}

/* Warns where apostrophes around text could be either quotes or a part of the text. */
static void
doubt_apostrophes(haul_detector *detector, const haul_sample *sample)
{
    haul_file_profile *profile = detector->profile;
    const char *hint = "Pass --quote \"'\" if they are quotes, or else --quote '\"'.";
    haul_sample trial = {0};

    if (profile->dialect.quote == '\'')
    {
        if (haul_grid_quoted_text(&sample->grid, profile->options) < 2 ||
            sample->normalizer.quoted_fields < TELLING_QUOTES)
            haul_guess(profile, hint, "apostrophes around values are taken for quotes");
    }
    else if (try_apostrophes(detector, sample, &trial) &&
             haul_grid_quoted_text(&trial.grid, profile->options) > 0)
        haul_guess(profile, hint, "apostrophes around values are kept, but could be quotes");
    haul_sample_free(&trial);
}

/* Sets the profile's traits about the file's habits of quoting. */
static void
note_quoting(haul_file_profile *profile, const haul_sample *sample)
{
    const haul_csv_normalizer *seen = &sample->normalizer;
    const haul_grid_row *first = &sample->grid.rows[sample->grid.first];

    profile->quotes_everything = first_row_is_quoted(sample);
    profile->quotes_freely =
        profile->quotes_everything ||
        (seen->quoted_fields >= TELLING_QUOTES && misplaced_quotes(sample) == 0 &&
         (memchr(first->quoted, true, first->width) != NULL ||
          haul_grid_quoted_text(&sample->grid, profile->options) > 0));
    profile->quotes_unproven = !profile->quotes_everything &&
                               (seen->quoted_fields < TELLING_QUOTES || seen->literal_quotes > 0);
}

void
haul_find_dialect(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    haul_sample *sample = &detector->sample;
    const haul_file_options *options = profile->options;
    char delimiter = (char) (options->strict ? '\0' : take_sep_line(detector));
    char quote = (char) (options->quote != '\0' ? options->quote : '"');

    if (options->delimiter != '\0')
        delimiter = options->delimiter;
    else if (options->strict ||
             (options->format != NULL && detector->named_format != HAUL_NAMED_CSV))
        delimiter = usual_delimiter(detector);
    if (delimiter == '\0')
        delimiter = choose_delimiter(detector, target, sample);
    if (delimiter == quote || delimiter == options->escape ||
        (options->separator != NULL && !options->no_quote && strchr(options->separator, quote)))
        haul_refuse_option(profile, "", "the delimiter cannot also be the quote or the escape");

    take_with_best_quoting(detector, delimiter, sample);
    profile->dialect = sample->normalizer.dialect;
    if (options->strict || sample->grid.count == 0)
        return;
    note_quoting(profile, sample);
    if (options->quote == '\0' && !options->no_quote && options->escape == '\0')
        doubt_apostrophes(detector, sample);
    if (options->delimiter == '\0' && !haul_doubt_delimiter(detector, target) &&
        sample->grid.width == 1 && target == NULL)
        doubt_single_field(profile, &sample->grid);
}
