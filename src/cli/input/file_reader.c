/*
 * file_reader.c: opens and closes a file reader, and implements its routine but for rows(), which
 * is in file_rows.c.
 */
#include "cli/input/file_reader.h"

#include "cli/input/file_rows.h"
#include "cli/input/normalize_csv.h"
#include "cli/input/record.h"
#include "cli/input/split_fields.h"
#include "cli/input/transcode.h"
#include "cli/input/workbook/sheet_text.h"
#include "cli/input/workbook/workbook.h"
#include "core/format/binary.h"
#include "core/format/builtin.h"

#include <stdlib.h>

/*
 * Undoes the normalizing, the splitting and the decoding of a row, and adds a line end if the row
 * lacks one.  Comments after the row are left out.
 */
static bool
file_restore(const haul_row_reader *base, const char *row, size_t length, haul_buffer *out)
{
    const haul_file_reader *reader = (const haul_file_reader *) base;
    const haul_file_profile *profile = reader->profile;
    haul_charset charset = haul_input_file_charset(reader->file);
    bool is_split = haul_splits_fields(profile->options);
    haul_buffer text = {0}, joined = {0};
    const haul_buffer *whole = is_split ? &joined : &text;
    bool done;

    if (!profile->textual || length == 0)
        return haul_buffer_append(out, row, length);
    while (length > 2 && row[length - 3] == '\n' &&
           haul_is_comment_mark(profile->options, row + length - 2, 2))
        length -= 2;
    done = haul_restore_csv(&profile->dialect, profile->newline, row, length, &text) &&
           (row[length - 1] == '\n' ||
            haul_buffer_append(&text, profile->newline, strlen(profile->newline)));
    if (done && profile->sheet != NULL)
        text.length = haul_sheet_unescape(text.data, text.data, text.length);
    done = done &&
           (!is_split || haul_join_fields(profile->options, text.data, text.length, &joined)) &&
           haul_encode(&charset, whole->data, whole->length, out);
    haul_buffer_free(&joined);
    haul_buffer_free(&text);
    return done;
}

/*
 * A file of rejects starts as its input did: with the binary signature, or with the byte-order mark
 * and the header.
 */
static bool
file_describe_rejects(const haul_row_reader *base, haul_reject_format *format, haul_buffer *layout)
{
    static const char signature[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;
    const haul_file_profile *profile = ((const haul_file_reader *) base)->profile;

    if (!haul_row_reader_has_row_bytes(base))
        return false;
    if (profile->format == &haul_binary_format)
        haul_put(&format->heading, signature, sizeof(signature));
    else if (!haul_buffer_append(&format->heading, profile->charset.mark,
                                 profile->charset.mark_length) ||
             !file_restore(base, profile->header.data, profile->header.length, &format->heading))
        haul_need(NULL);
    format->options = haul_record_options(profile);
    format->spellings = haul_record_spellings(profile, layout);
    return true;
}

static void
file_progress(const haul_row_reader *base, uint64_t *done, uint64_t *total)
{
    const haul_input_file *file = ((const haul_file_reader *) base)->file;

    *done = file->position;
    *total = file->is_file ? file->location->status.size : 0;
}

static void
file_warn(haul_row_reader *base)
{
    const haul_file_profile *profile = ((haul_file_reader *) base)->profile;

    for (size_t i = 0; i < profile->notes.count; i++)
        haul_notice("%s: %s", profile->name, profile->notes.items[i]);
    haul_profile_warn(profile);
}

/* Warns of what this pass has found beyond the profile. */
static uint64_t
file_finish(haul_row_reader *base, uint64_t rows)
{
    haul_file_reader *reader = (haul_file_reader *) base;
    const haul_file_profile *profile = reader->profile;
    bool is_western = reader->file->is_western && !profile->charset.guessed;

    if (reader->keys != NULL)
        haul_key_map_finish(reader->keys, profile);
    if (profile->sheet != NULL)
        haul_workbook_finish(profile);
    if (reader->cut_rows)
        haul_notice("%s: some rows have more than %zu field%s, and the rest of those is ignored",
                    profile->name, profile->field_count, haul_plural(profile->field_count));
    haul_warn_of_guesses(profile, is_western ? HAUL_WESTERN : NULL, (haul_strings){0},
                         reader->row_guesses & ~profile->row_guesses);
    return profile->skipped_lines + profile->title_lines + reader->file->footer_lines;
}

static void
file_close(haul_row_reader *base)
{
    haul_file_reader *reader = (haul_file_reader *) base;

    if (reader->owns_file)
        haul_input_file_close(reader->file);
    else
        haul_input_file_end_pass(reader->file);
}

/* Parses with a copy of the reader whose rules change nothing, and whose guesses are dropped. */
static void
file_rows_as_written(haul_row_reader *base, haul_row_walk *walk, haul_batch *batch)
{
    haul_file_reader reader = *(haul_file_reader *) base;
    haul_file_profile profile = *reader.profile;
    haul_rows_report report;

    profile.rules = haul_alloc(profile.field_count, sizeof(haul_field_rule));
    for (size_t field = 0; field < profile.field_count; field++)
        if (reader.profile->rules[field].role == HAUL_ROLE_IGNORED)
            profile.rules[field].role = HAUL_ROLE_IGNORED;
    reader.profile = &profile;
    (void) haul_file_rows(&reader.base, walk, batch, &report);
    free(profile.rules);
}

static const haul_row_reader_routine file_routine = {
    haul_file_rows, file_restore, file_describe_rejects, file_progress, file_warn,
    file_finish,    file_close,   file_rows_as_written};

/* Gives the setup a copy of the profile's columns, since a format writes their forms into it. */
static void
copy_columns(haul_setup *setup, const haul_file_profile *profile)
{
    setup->columns = haul_alloc(profile->field_count, sizeof(haul_column));
    setup->column_count = profile->field_count;
    memcpy(setup->columns, profile->columns, profile->field_count * sizeof(haul_column));
}

/*
 * The one NULL string that the format's reader is given, or NULL; normalize_values.c finds the
 * other spellings.  In the text format \N is preferred if --null lists it, because only the
 * format's reader sees a backslash before escapes are decoded.
 */
static const char *
null_string(const haul_file_profile *profile)
{
    const haul_file_options *options = profile->options;
    const char *null = profile->backslash_null ? "\\N" : NULL;

    for (size_t i = 0; i < options->null_count; i++)
        if (i == 0 || (!profile->dialect.csv && strcmp(options->nulls[i], "\\N") == 0))
            null = options->nulls[i];
    return null;
}

haul_file_reader *
haul_file_reader_open(haul_input_file *file, const haul_file_profile *profile, haul_key_map *keys,
                      bool last_pass)
{
    const haul_format *format = profile->format;
    haul_file_reader *reader = haul_alloc(1, sizeof(*reader));
    haul_row_reader *base = &reader->base;

    *reader = (haul_file_reader){
        .base = {.routine = &file_routine,
                 .name = profile->name,
                 .format = format,
                 .setup = profile->setup,
                 .counts_lines = format->reader->fetch == NULL && format != &haul_binary_format,
                 .lines_before =
                     profile->skipped_lines + profile->title_lines + profile->header_lines,
                 .valid_text =
                     format->flags & HAUL_FORMAT_TEXTUAL ? profile->host->valid_utf8 : NULL},
        .profile = profile,
        .file = file,
        .keys = keys,
        .row_guesses = profile->row_guesses};
    haul_resource_remember(base, haul_row_reader_close);
    if (profile->columns != NULL)
        copy_columns(&base->setup, profile);
    if (profile->delimited)
        haul_set_dialect_options(&base->setup, &reader->dialect_options, &profile->dialect,
                                 null_string(profile));
    haul_input_file_begin_pass(file, last_pass);
    base->row_lines = file->row_lines;
    haul_row_reader_start(base, file->top, &file->stream, profile->longest_row);
    if (keys != NULL && format->reader->follow != NULL)
        keys->has_keys = format->reader->follow(base->chunker.state, &keys->guide);
    haul_resource_forget(base);
    return reader;
}

/* Whether the reader is verbatim: COPY, given its options, would read the rows as it does. */
static bool
is_verbatim(const haul_file_profile *profile)
{
    for (size_t field = 0; field < profile->field_count; field++)
        if (profile->column_of[field] == HAUL_NO_COLUMN || profile->rules[field].mark == ',' ||
            profile->rules[field].order != HAUL_ORDER_UNKNOWN ||
            (!profile->delimited && profile->header_names[field] != NULL))
            return false;
    return !profile->dialect.spaced && profile->options->width_count == 0;
}

haul_row_reader *
haul_file_reader_take_over(haul_file_reader *reader)
{
    const haul_file_profile *profile = reader->profile;

    /* A format that lists the file's names was opened for that, before there were columns. */
    if (reader->base.setup.columns == NULL)
        copy_columns(&reader->base.setup, profile);
    reader->base.summary = profile->summary;
    reader->base.column_of = profile->column_of;
    reader->base.written_names = profile->header_names;
    reader->base.field_names = profile->field_names;
    reader->base.verbatim = is_verbatim(profile);
    reader->owns_file = true;
    return &reader->base;
}
