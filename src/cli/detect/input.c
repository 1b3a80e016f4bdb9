/*
 * input.c: opens an input by running the steps of detection in order, and says what they found.
 */
#include "cli/detect/names.h"

#include "cli/detect/recall.h"
#include "cli/common/text.h"
#include "core/scan/kernel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_ROW_LIMIT ((size_t) 256 << 20)

void
haul_note(haul_findings *found, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    haul_pool_push(&found->pool, &found->input.notes, &found->input.note_count, text);
}

haul_findings *
haul_examine(const char *path, const haul_file_options *options, const haul_target *target,
             haul_problem *problem)
{
    haul_findings *found = haul_alloc(1, sizeof(*found));
    haul_input *input = &found->input;
    haul_error error;
    bool done;

    found->options = options;
    found->host = &haul_kernel_find("auto")->host;
    found->newline = "\n";
    input->findings = found;
    input->name = strcmp(path, "-") == 0 ? "standard input" : path;
    problem->file = input->name;
    input->longest_row = options->max_row_bytes > 0 ? options->max_row_bytes : DEFAULT_ROW_LIMIT;
    input->setup = (haul_setup){.host = found->host, .encoding = HAUL_ENCODING_UTF8};

    done = haul_saved_open(&found->saved, path, &error) || haul_refuse_for(problem, &error, 0);
    if (done)
        found->options = haul_recall(found, path, options);
    done = done && haul_recognise(found, path, problem) &&
           (!found->delimited || haul_find_layout(found, target, problem));
    if (!done)
    {
        haul_input_close(input);
        return NULL;
    }
    haul_buffer_free(&found->start);
    input->lines_before = found->skipped_unseen + found->title_lines + found->header_lines;
    return found;
}

static haul_role
role_of(const haul_findings *found, haul_type type)
{
    static const haul_role roles[] = {
        [HAUL_TYPE_BOOL] = HAUL_ROLE_TYPED,      [HAUL_TYPE_INT2] = HAUL_ROLE_INTEGER,
        [HAUL_TYPE_INT4] = HAUL_ROLE_INTEGER,    [HAUL_TYPE_INT8] = HAUL_ROLE_INTEGER,
        [HAUL_TYPE_FLOAT4] = HAUL_ROLE_DECIMAL,  [HAUL_TYPE_FLOAT8] = HAUL_ROLE_DECIMAL,
        [HAUL_TYPE_NUMERIC] = HAUL_ROLE_DECIMAL, [HAUL_TYPE_DATE] = HAUL_ROLE_DATE,
        [HAUL_TYPE_TIMESTAMP] = HAUL_ROLE_DATE,  [HAUL_TYPE_TIMESTAMPTZ] = HAUL_ROLE_DATE,
        [HAUL_TYPE_TIME] = HAUL_ROLE_TYPED,      [HAUL_TYPE_INTERVAL] = HAUL_ROLE_TYPED,
        [HAUL_TYPE_UUID] = HAUL_ROLE_TYPED,      [HAUL_TYPE_JSON] = HAUL_ROLE_TYPED,
        [HAUL_TYPE_JSONB] = HAUL_ROLE_TYPED,     [HAUL_TYPE_INET] = HAUL_ROLE_TYPED,
        [HAUL_TYPE_ARRAY] = HAUL_ROLE_TYPED};
    haul_role role = (size_t) type < haul_lengthof(roles) ? roles[type] : HAUL_ROLE_TEXT;

    /* Other formats have their own way to write a number, but JSON for one has none for a date. */
    return found->delimited || (found->textual && role == HAUL_ROLE_DATE) ? role : HAUL_ROLE_TEXT;
}

void
haul_bind(haul_findings *found, const haul_target *target)
{
    haul_input *input = &found->input;
    size_t count = found->field_count;

    input->setup.columns = haul_pool_array(&found->pool, count, sizeof(haul_column));
    found->rules = haul_pool_array(&found->pool, count, sizeof(haul_rule));
    if (found->tallies == NULL)
        found->tallies = haul_pool_array(&found->pool, count, sizeof(haul_tally));
    for (size_t field = 0; field < count; field++)
    {
        haul_column *column = &input->setup.columns[field];
        int index = input->column_of[field];

        *column =
            (haul_column){.name = "", .type_name = "text", .type = HAUL_TYPE_TEXT, .typmod = -1};
        found->rules[field].role =
            found->last_field_void && field + 1 == count ? HAUL_ROLE_VOID : HAUL_ROLE_IGNORED;
        if (index != HAUL_NO_COLUMN)
        {
            *column = target->columns[index];
            column->form = HAUL_FORM_TEXT;
            found->rules[field].role = role_of(found, column->type);
            found->has_required |= target->not_null != NULL && target->not_null[index];
        }
        if (!found->delimited && found->header_names[field] != NULL)
            column->name = found->header_names[field];
    }
}

const char *
haul_format_label(const haul_findings *found)
{
    return found->dialect.csv && found->dialect.delimiter == '\t' ? "tsv"
                                                                  : found->input.format->name;
}

static void
describe_dialect(const haul_findings *found, haul_buffer *line)
{
    const haul_dialect *dialect = &found->dialect;
    uint64_t above = found->skipped_unseen + found->title_lines;

    if (dialect->delimiter != '\t')
        haul_putf(line, ", delimiter \"%c\"", dialect->delimiter);
    if (dialect->no_quote)
        haul_putf(line, ", no quotes");
    else if (dialect->csv && dialect->quote != '"')
        haul_putf(line, ", quote \"%c\"", dialect->quote);
    if (dialect->escape != dialect->quote)
        haul_putf(line, ", escape \"%c\"", dialect->escape);
    if (dialect->spaced)
        haul_putf(line, ", a space after each delimiter");
    if (found->newline[0] == '\r')
        haul_putf(line, ", %s line ends", found->newline[1] == '\n' ? "CRLF" : "CR");
    if (above > 0)
        haul_putf(line, ", %" PRIu64 " line%s skipped at the top", above, haul_plural(above));
    if (found->header_names != NULL)
        haul_putf(line, ", header on line %" PRIu64, above + 1);
    else
        haul_putf(line, ", no header");
}

void
haul_summarise(haul_findings *found)
{
    haul_input *input = &found->input;
    haul_buffer line = {0};
    bool comma = false;

    haul_putf(&line, "%s", haul_format_label(found));
    if (input->compression != HAUL_COMPRESSION_NONE)
        haul_putf(&line, ", %s", haul_compression_name(input->compression));
    if (found->textual)
        haul_putf(&line, ", %s%s", haul_charset_name(&found->charset),
                  found->charset.mark_length > 0 ? " with a byte-order mark" : "");
    if (found->delimited)
        describe_dialect(found, &line);
    for (size_t field = 0; field < found->field_count; field++)
        comma = comma || found->rules[field].mark == ',';
    if (comma)
        haul_putf(&line, ", decimal comma");
    for (size_t field = 0; field < found->field_count; field++)
        if (found->rules[field].order != HAUL_ORDER_UNKNOWN)
            haul_putf(&line, ", %s dates in \"%s\"", haul_order_name(found->rules[field].order),
                      input->setup.columns[field].name);
    input->summary = haul_pool_text(&found->pool, line.data, line.length);
    haul_buffer_free(&line);
}

/* Warns of a column whose dates or amounts the server reads by its own settings, despite an option.
 */
static void
warn_of_idle_options(haul_findings *found)
{
    static const char *const ranges[] = {"daterange",      "tsrange",      "tstzrange",
                                         "datemultirange", "tsmultirange", "tstzmultirange"};
    const haul_file_options *options = found->options;

    for (size_t field = 0; field < found->field_count; field++)
    {
        const haul_column *column = &found->input.setup.columns[field];
        haul_role inner =
            column->type == HAUL_TYPE_ARRAY ? role_of(found, column->element_type) : HAUL_ROLE_TEXT;
        const char *idle = NULL;

        for (size_t i = 0; i < haul_lengthof(ranges); i++)
            inner = strcmp(column->type_name, ranges[i]) == 0 ? HAUL_ROLE_DATE : inner;
        if (inner == HAUL_ROLE_DATE && options->date_order != HAUL_ORDER_UNKNOWN)
            idle = "--date-format";
        else if (options->decimal == ',' &&
                 (inner == HAUL_ROLE_DECIMAL || strcmp(column->type_name, "money") == 0))
            idle = "--decimal";
        if (idle != NULL)
            haul_guess(found, "Write such values as the server reads them.",
                       "%s does not apply to column \"%s\", of type %s", idle, column->name,
                       column->type_name);
    }
}

bool
haul_finish(haul_findings *found, haul_problem *problem)
{
    haul_input *input = &found->input;

    /* A reader that has listed the file's names has begun to read it, and goes on from there. */
    bool is_reading = !found->textual && input->state != NULL;

    if (!haul_settle(found, problem) || (!is_reading && (!haul_restart(found, false, problem) ||
                                                         !haul_reader_open(found, problem))))
        return false;
    warn_of_idle_options(found);
    input->verbatim = !found->dialect.spaced;
    for (size_t field = 0; field < found->field_count; field++)
    {
        const haul_rule *rule = &found->rules[field];

        if (input->column_of[field] == HAUL_NO_COLUMN || rule->mark == ',' ||
            rule->order != HAUL_ORDER_UNKNOWN ||
            (!found->delimited && found->header_names[field] != NULL))
            input->verbatim = false;
    }
    haul_summarise(found);
    return true;
}

haul_input *
haul_input_open(const char *path, const haul_file_options *options, const haul_target *target,
                haul_problem *problem)
{
    haul_findings *found = haul_examine(path, options, target, problem);

    if (found == NULL)
        return NULL;
    if (haul_match(found, target, problem))
    {
        haul_bind(found, target);
        if ((!found->textual || found->options->strict ||
             haul_survey(found, false, true, problem)) &&
            haul_finish(found, problem))
            return &found->input;
    }
    haul_input_close(&found->input);
    return NULL;
}

void
haul_input_close(haul_input *input)
{
    haul_findings *found;

    if (input == NULL)
        return;
    found = input->findings;
    if (input->state != NULL)
        input->reader->close(input->state);
    haul_stack_close(found);
    haul_saved_close(&found->saved);
    haul_buffer_free(&found->start);
    haul_buffer_free(&found->header);
    haul_pool_free(&found->pool);
    free(found);
}

void
haul_input_progress(const haul_input *input, uint64_t *done, uint64_t *total)
{
    *done = input->findings->saved.position;
    *total = input->findings->saved.size;
}

uint64_t
haul_input_lines_skipped(const haul_input *input)
{
    const haul_findings *found = input->findings;

    return found->skipped_unseen + found->title_lines + found->footer_lines;
}

bool
haul_input_heading(const haul_input *input, haul_buffer *out)
{
    const haul_findings *found = input->findings;

    return haul_buffer_append(out, found->charset.mark, found->charset.mark_length) &&
           haul_input_restore(input, found->header.data, found->header.length, out);
}

bool
haul_input_restore(const haul_input *input, const char *row, size_t length, haul_buffer *out)
{
    const haul_findings *found = input->findings;
    haul_buffer text = {0};
    bool done;

    if (!found->textual || length == 0)
        return haul_buffer_append(out, row, length);
    done = haul_unmend(&found->dialect, found->newline, row, length, &text) &&
           (row[length - 1] == '\n' ||
            haul_buffer_append(&text, found->newline, strlen(found->newline))) &&
           haul_encode(&found->charset, text.data, text.length, out);
    haul_buffer_free(&text);
    return done;
}
