/*
 * sniff.c: "pg_haul sniff": says what "load --create" would make of some files.  It needs no
 * server, and prints SQL that psql can run, with the findings as comments.
 */
#include "cli/commands/commands.h"
#include "cli/common/flags.h"
#include "cli/common/json.h"
#include "cli/db/relation.h"
#include "cli/schema/design.h"

#include <stdlib.h>

static const haul_flag table_flag[] = {
    {"table", 't', HAUL_FLAG_TEXT, 0, "TABLE", "the table's name (default: after the file)"}, {0}};

/* A line end in a name or a value must not end the comment. */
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
print_text(const haul_design *design, const char *sql)
{
    for (size_t i = 0; i < design->file_count; i++)
    {
        const haul_input *input = &design->files[i]->input;

        print_comment(input->name, input->summary);
        for (size_t note = 0; note < input->note_count; note++)
            print_comment("note", input->notes[note]);
    }
    for (size_t note = 0; note < design->note_count; note++)
        print_comment("note", design->notes[note]);
    printf("%s;\n", sql);
}

static void
json_character(haul_json *json, const char *key, char character)
{
    haul_json_string(json, key, character != '\0' ? (char[]){character, '\0'} : NULL);
}

static void
json_columns(haul_json *json, const haul_design *design, const haul_findings *found)
{
    haul_json_open(json, "columns", '[');
    for (size_t field = 0; field < found->field_count; field++)
    {
        int column = found->input.column_of[field];

        if (column == HAUL_NO_COLUMN)
            continue;
        haul_json_open(json, NULL, '{');
        haul_json_string(json, "name", design->columns[column].name);
        haul_json_string(json, "type", design->columns[column].type_name);
        haul_json_string(json, "date_format", haul_order_name(found->rules[field].order));
        json_character(json, "decimal",
                       (char) (found->rules[field].settled ? found->rules[field].mark : 0));
        haul_json_close(json, '}');
    }
    haul_json_close(json, ']');
}

static void
print_json(const haul_design *design, const char *sql)
{
    const haul_findings *found = design->files[0];
    const haul_input *input = &found->input;
    haul_json json = haul_json_begin(stdout);

    haul_json_string(&json, "file", input->name);
    haul_json_string(&json, "format", haul_format_label(found));
    haul_json_string(&json, "compression", haul_compression_name(input->compression));
    haul_json_string(&json, "encoding", haul_charset_name(&found->charset));
    json_character(&json, "delimiter", found->dialect.delimiter);
    json_character(&json, "quote", (char) (found->dialect.no_quote ? 0 : found->dialect.quote));
    json_character(&json, "escape", (char) (found->dialect.no_quote ? 0 : found->dialect.escape));
    haul_json_bool(&json, "header", found->header_lines > 0);
    haul_json_integer(&json, "skip", (int64_t) (found->skipped_unseen + found->title_lines));
    json_columns(&json, design, found);
    haul_json_string(&json, "create_table", sql);
    haul_json_open(&json, "notes", '[');
    for (size_t note = 0; note < input->note_count; note++)
        haul_json_string(&json, NULL, input->notes[note]);
    for (size_t note = 0; note < design->note_count; note++)
        haul_json_string(&json, NULL, design->notes[note]);
    haul_json_close(&json, ']');
    haul_json_end(&json);
}

haul_exit
haul_sniff_command(int argc, char **argv)
{
    static haul_file_options options;
    const char *table = NULL;
    const haul_flag_group groups[] = {
        {"Table", table_flag, &table},
        {"File options", haul_file_flags, &options},
        {0}};
    const haul_usage usage = {
        "sniff FILE... [OPTION]...",
        "Reads a file, and shows its dialect and the table that \"load --create\" would make.",
        groups,
        "  pg_haul sniff orders.csv\n"
        "  pg_haul sniff orders.csv --date-format DMY --type zip=text --json\n"};
    haul_strings paths = haul_parse_flags(&usage, argc, argv);
    char suggested[HAUL_NAME_BYTES + 1];
    haul_problem problem;
    haul_design *design;
    char *quoted;

    if (paths.count == 0)
        haul_die_usage("no file was given");
    design = haul_design_table(paths.items, paths.count, &options, false, &problem);
    if (design == NULL)
        haul_problem_die(&problem);
    for (size_t i = 0; i < design->file_count; i++)
        haul_input_warn(&design->files[i]->input);

    if (table != NULL)
        quoted = haul_new_relation_name(table);
    else
        quoted =
            haul_quote_name(haul_table_name_for(paths.items[0], suggested) ? suggested : "data");
    (haul_json_wanted ? print_json : print_text)(design, haul_design_sql(design, quoted));
    free(quoted);
    haul_design_free(design);
    if (fflush(stdout) != 0)
        haul_die_errno("could not write to standard output");
    return HAUL_EXIT_OK;
}
