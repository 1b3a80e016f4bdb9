/*
 * normalize_csv.c: rewrites text as people save it into text that COPY reads with the same meaning.
 *
 * Line ends outside quotes become LF. The server's CopyReadAttributesCSV() lets a quote open
 * anywhere and drops it, so 5" on two lines would silently join two rows. Here a quote counts only
 * at the start of a field, and any other is rewritten as a quoted quote. An opening quote whose
 * closing one does not end the field is replaced by HAUL_STRAY_QUOTE: its line becomes one bad row,
 * and the lines after it survive.
 *
 * Only quotes and CRs are visited, and the number of lines never changes.
 */
#include "cli/input/normalize_csv.h"

#include "core/scan/kernel.h"

/* A quoted quote: the opening quote, the escape, the quote itself and the closing one. */
#define LITERAL_QUOTE_BYTES 4

typedef enum quote_role
{
    QUOTE_OPENS,    /* a field that is properly closed */
    QUOTE_LITERAL,  /* an ordinary character */
    QUOTE_STRAY,    /* it opens a field that is not properly closed */
    QUOTE_UNDECIDED /* that depends on bytes which have not been read */
} quote_role;

/* The bytes that one call works on. */
typedef struct text_span
{
    const haul_host *host;
    const haul_dialect *dialect;
    const char *data;
    size_t length;
    bool at_end;
    bool starts_mid_field;
} text_span;

static bool
ends_field(const haul_dialect *dialect, char byte)
{
    return byte == dialect->delimiter || byte == '\n' || byte == '\r';
}

/* Whether a byte is a space that may stand between a delimiter and a quote. */
static bool
is_padding(const haul_dialect *dialect, char byte)
{
    return byte == ' ' && byte != dialect->delimiter;
}

/* Whether something other than spaces precedes offset `at` in its field. */
static bool
is_mid_field(const text_span *text, size_t at)
{
    while (at > 0 && is_padding(text->dialect, text->data[at - 1]))
        at--;
    return at > 0 ? !ends_field(text->dialect, text->data[at - 1]) : text->starts_mid_field;
}

size_t
haul_find_closing_quote(const haul_host *host, const haul_dialect *dialect, const char *data,
                        size_t at, size_t length)
{
    char quote = dialect->quote;
    char escape = dialect->escape;

    for (at++; at < length; at++)
    {
        at += host->find(data + at, length - at, quote, escape, 0);
        if (at == length)
            break;
        if (data[at] == escape && at + 1 < length &&
            (data[at + 1] == quote || data[at + 1] == escape))
            at++;
        else if (data[at] == quote)
            return at + 1;
    }
    return SIZE_MAX;
}

/* Decides what the quote at `at` is. If it opens a field, *end is where the quoted part ends. */
static quote_role
judge_quote(const text_span *text, size_t at, size_t *end)
{
    const haul_dialect *dialect = text->dialect;
    size_t next;

    if (dialect->no_quote || (!dialect->strict && is_mid_field(text, at)))
        return QUOTE_LITERAL;
    next = *end = haul_find_closing_quote(text->host, dialect, text->data, at, text->length);
    while (next < text->length && is_padding(dialect, text->data[next]))
        next++;
    if (next >= text->length && !text->at_end)
        return QUOTE_UNDECIDED;
    if (dialect->strict)
    {
        *end = haul_min(*end, text->length);
        return QUOTE_OPENS;
    }
    if (next == text->length || (next < text->length && ends_field(dialect, text->data[next])))
        return QUOTE_OPENS;
    return QUOTE_STRAY;
}

/* Appends what replaces the CR or the quote at `at`, and counts it. The CR of a CRLF just goes. */
static bool
replace(haul_csv_normalizer *normalizer, const text_span *text, size_t at, quote_role role,
        haul_buffer *out)
{
    char quote = text->dialect->quote;
    const char literal[LITERAL_QUOTE_BYTES] = {quote, text->dialect->escape, quote, quote};

    if (text->data[at] == '\r')
    {
        if (at + 1 < text->length && text->data[at + 1] == '\n')
        {
            normalizer->crlf_ends++;
            return true;
        }
        normalizer->cr_ends++;
        return haul_buffer_append(out, "\n", 1);
    }
    if (role == QUOTE_LITERAL)
    {
        normalizer->literal_quotes++;
        return haul_buffer_append(out, literal, sizeof(literal));
    }
    normalizer->stray_quotes++;
    return haul_buffer_append(out, HAUL_STRAY_QUOTE, strlen(HAUL_STRAY_QUOTE));
}

static text_span
span_of(const haul_csv_normalizer *normalizer, const char *data, size_t length, bool at_end)
{
    return (text_span){.host = &haul_kernel_find("auto")->host,
                       .dialect = &normalizer->dialect,
                       .data = data,
                       .length = length,
                       .at_end = at_end,
                       .starts_mid_field = normalizer->mid_field};
}

/*
 * The first position from `at` on that needs a change or more input; *role says which. Quoted
 * fields are passed over whole, and counted.
 */
static size_t
next_change(haul_csv_normalizer *normalizer, const text_span *text, size_t at, quote_role *role)
{
    char quote = (char) (text->dialect->csv ? text->dialect->quote : '\r');

    while (at < text->length)
    {
        size_t end = 0;

        at += text->host->find(text->data + at, text->length - at, quote, '\r', 0);
        if (at == text->length)
            break;
        if (text->data[at] != '\r')
            *role = judge_quote(text, at, &end);
        else
            *role = at + 1 == text->length && !text->at_end ? QUOTE_UNDECIDED : QUOTE_LITERAL;
        if (*role != QUOTE_OPENS)
            return at;
        normalizer->quoted_fields++;
        at = end;
    }
    *role = QUOTE_UNDECIDED;
    return at;
}

size_t
haul_skip_normal_csv(haul_csv_normalizer *normalizer, const char *data, size_t length)
{
    text_span text = span_of(normalizer, data, length, false);
    quote_role role;
    size_t at = next_change(normalizer, &text, 0, &role);

    normalizer->mid_field = is_mid_field(&text, at);
    return at;
}

bool
haul_normalize_csv(haul_csv_normalizer *normalizer, const char *data, size_t length, bool at_end,
                   size_t *used, haul_buffer *out)
{
    text_span text = span_of(normalizer, data, length, at_end);

    for (size_t from = 0;; from = *used + 1)
    {
        quote_role role;

        *used = next_change(normalizer, &text, from, &role);
        if (!haul_buffer_append(out, data + from, *used - from))
            return false;
        if (role == QUOTE_UNDECIDED)
            break;
        if (!replace(normalizer, &text, *used, role, out))
            return false;
    }
    normalizer->mid_field = is_mid_field(&text, *used);
    return true;
}

bool
haul_restore_csv(const haul_dialect *dialect, const char *newline, const char *data, size_t length,
                 haul_buffer *out)
{
    const size_t marker = strlen(HAUL_STRAY_QUOTE);
    text_span text = {&haul_kernel_find("auto")->host, dialect, data, length, true, false};
    bool done = true;

    for (size_t at = 0, end; at < length && done; at = end)
    {
        end = at + 1;
        if (data[at] == '\n')
            done = haul_buffer_append(out, newline, strlen(newline));
        else if (length - at >= marker && memcmp(data + at, HAUL_STRAY_QUOTE, marker) == 0)
        {
            done = haul_buffer_append(out, &dialect->quote, 1);
            end = at + marker;
        }
        else if (!dialect->csv || data[at] != dialect->quote)
            done = haul_buffer_append(out, data + at, 1);
        else if (judge_quote(&text, at, &end) == QUOTE_LITERAL)
        {
            done = haul_buffer_append(out, data + at, 1);
            end = at + LITERAL_QUOTE_BYTES;
        }
        else
        {
            end = haul_min(end, length);
            done = haul_buffer_append(out, data + at, end - at);
        }
    }
    return done;
}
