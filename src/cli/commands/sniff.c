/*
 * sniff.c: "pg_haul sniff": says what "load --create" would make of some files.  It needs no
 * server, and prints SQL that psql can run, with what was detected as comments.
 */
#include "cli/commands/commands.h"
#include "cli/common/flags.h"
#include "cli/common/json.h"
#include "cli/db/relation.h"
#include "cli/input/archive/xz.h"
#include "cli/input/file_name.h"
#include "cli/input/file_search.h"
#include "cli/net/url.h"
#include "cli/schema/inferred_table.h"

#include <stdlib.h>

static const haul_flag table_flag[] = {
    {"table", 't', HAUL_FLAG_TEXT, 0, "TABLE", "the table's name (default: after the file)"}, {0}};

/*
 * Prints "subject: text" as an SQL comment.  Control characters become "?", so that a line end in a
 * name or a value cannot end the comment.
 */
static void
print_comment(const char *subject, const char *text)
{
    char *line = haul_string("-- %s: %s", subject, text);

    for (char *at = line; *at != '\0'; at++)
        if ((unsigned char) *at < ' ')
            *at = '?';
    puts(line);
    free(line);
}

static void
print_notes(haul_strings notes)
{
    for (size_t i = 0; i < notes.count; i++)
        print_comment("note", notes.items[i]);
}

/* Prints each file's summary and all notes as comments, and then the statement. */
static void
print_text(const haul_inferred_table *inferred, size_t file_count, const char *sql)
{
    for (size_t i = 0; i < file_count; i++)
    {
        const haul_file_profile *profile = haul_inferred_table_profile(inferred, i);

        print_comment(profile->name, profile->summary);
        print_notes(profile->notes);
    }
    print_notes(haul_inferred_table_notes(inferred));
    printf("%s;\n", sql);
}

/* Writes a string of one character, or null for none. */
static void
json_character(haul_json *json, const char *key, char character)
{
    haul_json_string(json, key, character != '\0' ? (char[]){character, '\0'} : NULL);
}

/* Writes a column, with how its dates or numbers are read. */
static void
json_column(haul_json *json, const haul_column *column, haul_date_order order, char decimal)
{
    haul_json_open(json, NULL, '{');
    haul_json_string(json, "name", column->name);
    haul_json_string(json, "type", column->type_name);
    haul_json_string(json, "date_format", haul_order_name(order));
    json_character(json, "decimal", decimal);
    haul_json_close(json, '}');
}

/* Writes the column of each loaded field, and then those that --set or folders' names fill. */
static void
json_columns(haul_json *json, haul_column_list list, const haul_file_profile *profile)
{
    bool is_written[HAUL_MAX_FIELDS] = {0};

    haul_json_open(json, "columns", '[');
    for (size_t field = 0; field < profile->field_count; field++)
    {
        int column = profile->column_of[field];

        if (column == HAUL_NO_COLUMN)
            continue;
        json_column(json, &list.columns[column], profile->rules[field].order,
                    (char) (profile->rules[field].mark_is_sure ? profile->rules[field].mark : 0));
        is_written[column] = true;
    }
    for (size_t i = 0; list.supplied != NULL && i < haul_min(list.count, HAUL_MAX_FIELDS); i++)
        if (list.supplied[i] && !is_written[i])
            json_column(json, &list.columns[i], HAUL_ORDER_UNKNOWN, '\0');
    haul_json_close(json, ']');
}

/* Prints the first file's profile, the statement and the notes as one object. */
static void
print_json(const haul_inferred_table *inferred, const char *sql)
{
    const haul_file_profile *profile = haul_inferred_table_profile(inferred, 0);
    haul_strings notes = haul_inferred_table_notes(inferred);
    haul_json json = haul_json_begin(stdout);

    haul_json_string(&json, "file", profile->name);
    haul_json_string(&json, "format", haul_format_label(profile));
    haul_json_string(&json, "compression",
                     profile->unpacker == &haul_xz_unpacker ||
                             profile->unpacker == &haul_bzip2_unpacker
                         ? profile->unpacker->name
                         : haul_compression_name(profile->compression));
    haul_json_string(&json, "encoding", profile->charset.name);
    if (haul_splits_fields(profile->options))
        haul_json_string(&json, "delimiter",
                         profile->options->splits_at_spaces ? "spaces"
                                                            : profile->options->separator);
    else
        json_character(&json, "delimiter", profile->dialect.delimiter);
    json_character(&json, "quote", (char) (profile->dialect.no_quote ? 0 : profile->dialect.quote));
    json_character(&json, "escape",
                   (char) (profile->dialect.no_quote ? 0 : profile->dialect.escape));
    haul_json_bool(&json, "header", profile->header_lines > 0);
    haul_json_integer(&json, "skip", (int64_t) (profile->skipped_lines + profile->title_lines));
    json_columns(&json, haul_inferred_table_columns(inferred), profile);
    haul_json_string(&json, "create_table", sql);
    haul_json_open(&json, "notes", '[');
    for (size_t note = 0; note < profile->notes.count; note++)
        haul_json_string(&json, NULL, profile->notes.items[note]);
    for (size_t note = 0; note < notes.count; note++)
        haul_json_string(&json, NULL, notes.items[note]);
    haul_json_close(&json, ']');
    haul_json_end(&json);
}

haul_exit
haul_sniff_command(int argc, char **argv)
{
    haul_file_options options = {0};
    const char *table = NULL;
    const haul_flag_group groups[] = {
        {"Table", table_flag, &table}, HAUL_FILE_FLAG_GROUPS(&options), {0}};
    const haul_usage usage = {
        "sniff FILE... [OPTION]...",
        "Reads a file, and shows its dialect and the table that \"load --create\" would make.",
        groups,
        "  pg_haul sniff orders.csv\n"
        "  pg_haul sniff orders.csv --date-format DMY --type zip=text --json\n"};
    haul_strings arguments = haul_parse_flags(&usage, argc, argv);
    haul_arena arena = {0};
    haul_file_search search = {
        .recursive = options.recursive, .arguments = &arguments, .arena = &arena};
    char suggested[HAUL_NAME_BYTES + 1];
    haul_inferred_table *inferred;
    char *quoted, *sql;

    if (arguments.count == 0)
        haul_throw_usage("no file was given");
    for (size_t i = 0; i < arguments.count; i++)
        arguments.items[i] = haul_public_name(arguments.items[i]);
    for (size_t i = 0; i < arguments.count; i++)
        (void) haul_search_files(&search, arguments.items[i]);
    haul_search_drop_repeats(&search);
    if (search.paths.count == 0)
        haul_throw(HAUL_EXIT_DATA, "there is no file to take the table's columns from");
    inferred = haul_infer_table(&(haul_table_basis){&search.paths, search.places, &options});
    for (size_t i = 0; i < search.paths.count; i++)
        haul_profile_warn(haul_inferred_table_profile(inferred, i));

    if (table != NULL)
        quoted = haul_new_relation_name(table);
    else
        quoted = haul_double_quoted(haul_table_name_for(arguments.items[0], suggested) ? suggested
                                                                                       : "data");
    sql = haul_inferred_table_sql(inferred, quoted);
    if (haul_json_wanted)
        print_json(inferred, sql);
    else
        print_text(inferred, search.paths.count, sql);
    free(sql);
    free(quoted);
    haul_inferred_table_free(inferred);
    haul_arena_free(&arena);
    if (fflush(stdout) != 0)
        haul_throw_errno("could not write to standard output");
    return HAUL_EXIT_OK;
}
