/*
 * split_fields.c: finds the fields of each row by their widths or by a separator of any length.
 *
 * A separator or a comment's prefix means nothing within quotes, so quotes are judged here as
 * normalize_csv.c will judge them in the result.  A row is rewritten only once all of it is there.
 * Each function that takes a part of a row returns where that part ends, or UNFINISHED.
 */
#include "cli/input/split_fields.h"

#include "cli/input/input_error.h"
#include "cli/input/normalize_csv.h"
#include "cli/input/rewriter.h"

#define UNFINISHED SIZE_MAX

typedef struct splitter
{
    haul_rewriter base;
    const haul_file_options *options;
    const haul_host *host;
    haul_dialect dialect; /* its delimiter is 0 while detection has yet to find that */
    size_t separator_length, comment_length;
    uint64_t skip; /* lines that are yet to be passed on as they are */

    /* The current call's text, and where the result goes. */
    const char *data;
    size_t length;
    bool at_end, has_breaks;
    char *to;
} splitter;

static bool
is_space_or_tab(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* The offset of the first CR or LF from `at` on, or else the text's length. */
static size_t
find_line_end(const splitter *self, size_t at)
{
    return at + self->host->find(self->data + at, self->length - at, '\n', '\r', 0);
}

/* The offset after the line end at `at`, which may be the end of the text. */
static size_t
pass_line_end(const splitter *self, size_t at)
{
    if (at < self->length && self->data[at] == '\n')
        return at + 1;
    if (at + 1 < self->length)
        return at + 1 + (self->data[at + 1] == '\n');
    return self->at_end ? self->length : UNFINISHED;
}

/* Copies data[from, to) to the result. */
static void
put_text(splitter *self, size_t from, size_t to)
{
    if (!self->has_breaks)
        self->to = haul_copy_padded(self->to, self->data + from, to - from);
    else
        for (; from < to; from++)
            if (self->data[from] == HAUL_FIELD_BREAK)
                self->to = stpcpy(self->to, HAUL_STRAY_BREAK);
            else
                *self->to++ = self->data[from];
}

/* Copies the text from `from` on, through the line end at `end`. */
static size_t
put_line(splitter *self, size_t from, size_t end)
{
    size_t next = pass_line_end(self, end);

    if (next != UNFINISHED)
        put_text(self, from, next);
    return next;
}

/* The offset after any spaces and tabs at `at`. */
static size_t
pass_spaces(const splitter *self, size_t at)
{
    while (at < self->length && is_space_or_tab(self->data[at]))
        at++;
    return at;
}

/* ---- Fixed widths ---- */

/* The offset after `count` UTF-8 characters from `at` on, or `end` if that comes first. */
static size_t
pass_characters(const char *data, size_t at, size_t end, size_t count)
{
    for (; count > 0 && at < end; count--)
        for (at++; at < end && (data[at] & 0xC0) == 0x80;)
            at++;
    return at;
}

/*
 * Puts a break after each width, and keeps the padding.  Text after the last width is one more
 * field.  Many programs trim a line's last spaces, so the fields that a line lacks are blank.  But
 * a line without an end may have been cut off, and is left as a short row.
 */
static size_t
split_by_widths(splitter *self, size_t at)
{
    const haul_file_options *options = self->options;
    size_t end = find_line_end(self, at);
    bool fills = end < self->length && !options->strict && self->data[at] != HAUL_COMMENT_MARK;

    if (pass_spaces(self, at) == end)
        return put_line(self, at, end);
    for (size_t field = 0; field < options->width_count; field++)
    {
        size_t next = pass_characters(self->data, at, end, options->widths[field]);

        if (field + 1 < options->width_count ? next == end && !fills
                                             : pass_spaces(self, next) == end)
            break;
        put_text(self, at, next);
        *self->to++ = HAUL_FIELD_BREAK;
        at = next;
    }
    return put_line(self, at, end);
}

/* ---- Separators ---- */

/* The length of the separator at `at`, which is within the text, or 0 if there is none. */
haul_inline size_t
separator_at(const splitter *self, size_t at)
{
    const char *separator = self->options->separator;
    char byte = self->data[at];

    if (separator != NULL)
        return byte == separator[0] && self->length - at >= self->separator_length &&
                       memcmp(self->data + at, separator, self->separator_length) == 0
                   ? self->separator_length
                   : 0;
    if (self->options->splits_at_spaces)
        return pass_spaces(self, at) - at;
    if (self->dialect.delimiter != '\0')
        return byte == self->dialect.delimiter;
    return byte == ',' || byte == ';' || byte == '\t' || byte == '|';
}

haul_inline bool
is_line_end(const splitter *self, size_t at)
{
    return at == self->length || self->data[at] == '\n' || self->data[at] == '\r';
}

/* The offset after any spaces at `at` that do not start a separator. */
static size_t
pass_padding(const splitter *self, size_t at)
{
    while (at < self->length && self->data[at] == ' ' && separator_at(self, at) == 0)
        at++;
    return at;
}

/* The offset after the quoted part of the field at `at`; or `at`, if the field has none. */
static size_t
pass_quotes(const splitter *self, size_t at)
{
    size_t next = pass_padding(self, at);

    if (next == self->length || self->data[next] != self->dialect.quote)
        return at;
    next = haul_find_closing_quote(self->host, &self->dialect, self->data, next, self->length);
    if (next != SIZE_MAX)
        next = pass_padding(self, next);
    if (!self->at_end && (next == SIZE_MAX || (!is_line_end(self, next) &&
                                               self->length - next < self->separator_length)))
        return UNFINISHED;
    return next != SIZE_MAX && (is_line_end(self, next) || separator_at(self, next) > 0) ? next
                                                                                         : at;
}

/*
 * The offset after the byte at `at`, and after what it hides as COPY reads it: under --strict a
 * quote opens anywhere in a field, and in the text format a backslash escapes even a line feed.
 */
haul_inline size_t
pass_byte(const splitter *self, size_t at)
{
    const haul_dialect *dialect = &self->dialect;
    char byte = self->data[at];
    size_t next = at + 1;

    if (!dialect->csv && byte == '\\')
        next++;
    else if (dialect->strict && dialect->csv && !dialect->no_quote && byte == dialect->quote)
        next = haul_find_closing_quote(self->host, dialect, self->data, at, self->length);

    /* The end of a text that is not whole leaves the row UNFINISHED. */
    return haul_min(next, self->length);
}

/* Puts a break in place of each separator, unless the delimiter is a single byte already. */
static size_t
split_at_separators(splitter *self, size_t at)
{
    bool spaces = self->options->splits_at_spaces;
    bool quotes = self->dialect.csv && !self->dialect.no_quote;

    for (at = spaces ? pass_spaces(self, at) : at;;)
    {
        size_t end = quotes ? pass_quotes(self, at) : at;
        size_t skipped = 0;

        if (end == UNFINISHED)
            return UNFINISHED;
        while (!is_line_end(self, end) && (skipped = separator_at(self, end)) == 0)
            end = pass_byte(self, end);
        if (skipped == 0)
            return put_line(self, at, end);
        put_text(self, at, end);
        at = end + skipped;
        if (!haul_splits_fields(self->options))
            *self->to++ = self->data[end];
        else if (!spaces || !is_line_end(self, at))
            *self->to++ = HAUL_FIELD_BREAK;
    }
}

/* ---- Rows ---- */

/* Rewrites the row or the comment at `at`. */
static size_t
split_row(splitter *self, size_t at)
{
    const haul_file_options *options = self->options;
    size_t first = options->splits_at_spaces ? pass_spaces(self, at) : at;
    size_t end = find_line_end(self, at);

    if (pass_line_end(self, end) == UNFINISHED)
        return UNFINISHED;
    if (self->skip > 0)
    {
        self->skip--;
        return put_line(self, at, end);
    }
    if (options->comment != NULL && end - first >= self->comment_length &&
        memcmp(self->data + first, options->comment, self->comment_length) == 0)
    {
        *self->to++ = HAUL_COMMENT_MARK;
        if (end == self->length)
            *self->to++ = '\n';
        return put_line(self, end, end);
    }
    if (options->width_count > 0)
        return split_by_widths(self, at);
    if (!haul_splits_fields(options) &&
        memchr(self->data + at, self->dialect.csv ? self->dialect.quote : '\\', end - at) == NULL)
        return put_line(self, at, end);
    return split_at_separators(self, at);
}

/* The haul_rewrite of a splitter. */
static bool
split_rows(haul_rewriter *base, const char *data, size_t length, bool at_end, size_t *used,
           haul_buffer *out, haul_error *error)
{
    splitter *self = (splitter *) base;
    size_t growth;

    self->data = data;
    self->length = length;
    self->at_end = at_end;
    self->has_breaks =
        haul_splits_fields(self->options) && memchr(data, HAUL_FIELD_BREAK, length) != NULL;
    growth = self->has_breaks ? strlen(HAUL_STRAY_BREAK) : 1;
    for (size_t next; *used < length; *used = next)
    {
        /* A row may gain a break for each width, and a comment may gain a line feed. */
        self->to =
            haul_buffer_reserve(out, growth * (length - *used) + self->options->width_count + 1);
        if (self->to == NULL)
            return haul_fail_memory(error);
        if ((next = split_row(self, *used)) == UNFINISHED)
            break;
        out->length = (size_t) (self->to - out->data);
    }
    return true;
}

haul_source *
haul_split_fields(haul_source *text, const haul_file_profile *profile)
{
    const haul_file_options *options = profile->options;
    splitter *self = haul_alloc(1, sizeof(*self));

    *self = (splitter){.options = options,
                       .host = profile->host,
                       .dialect = profile->dialect.delimiter != '\0'
                                      ? profile->dialect
                                      : haul_given_dialect(options, options->delimiter),
                       .separator_length = options->separator ? strlen(options->separator) : 0,
                       .comment_length = options->comment ? strlen(options->comment) : 0,
                       .skip = options->skip.lines};
    return haul_rewriter_start(&self->base, text, split_rows, profile->longest_row);
}

bool
haul_join_fields(const haul_file_options *options, const char *data, size_t length,
                 haul_buffer *out)
{
    const size_t marker = strlen(HAUL_STRAY_BREAK);
    const char *separator = options->separator != NULL  ? options->separator
                            : options->splits_at_spaces ? " "
                                                        : "";
    bool done = true;

    for (size_t at = 0; at < length && done; at++)
        if (data[at] == HAUL_FIELD_BREAK)
            done = haul_buffer_append(out, separator, strlen(separator));
        else if (length - at >= marker && memcmp(data + at, HAUL_STRAY_BREAK, marker) == 0)
        {
            done = haul_buffer_append(out, &(char){HAUL_FIELD_BREAK}, 1);
            at += marker - 1;
        }
        else
            done = haul_buffer_append(out, data + at, 1);
    return done;
}

void
haul_trim_padding(haul_cell *cells, size_t count, bool blank_is_null)
{
    for (haul_cell *cell = cells; cell < cells + count; cell++)
    {
        if (cell->state != HAUL_CELL_VALUE)
            continue;
        while (cell->length > 0 && cell->data[cell->length - 1] == ' ')
            cell->length--;
        for (; cell->length > 0 && cell->data[0] == ' '; cell->length--)
            cell->data++;
        if (cell->length == 0 && blank_is_null)
            cell->state = HAUL_CELL_NULL;
    }
}
