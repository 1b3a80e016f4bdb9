/*
 * script.c: runs "pg_restore --verbose" once, and splits its script at the comments that it puts
 * before each entry.
 *
 * A function's body or a comment may hold anything, such a heading included.  So an entry's
 * definition is never scanned: the table of contents has its text, which is passed over whole. What
 * pg_restore adds around it is simple SQL, with no dollar quotes.
 */
#include "cli/restore/script.h"

#include "cli/restore/program.h"

#include <stdlib.h>

#define HEADING_START "--\n-- TOC entry "
#define HEADING_END "\n--\n\n"

typedef struct script_reader
{
    haul_arena *arena;
    const haul_archive *archive;
    haul_script *script;

    /* The latest statement for each of these settings, which pg_restore writes only on a change. */
    const char *tablespace;
    const char *access_method;

    /* The entry being read, or NULL; the settings that it began with; and its text so far. */
    const haul_toc_entry *entry;
    const char *storage;
    const char *start;
    const char *end;
} script_reader;

bool
haul_sql_begins(const char *sql, const char *words)
{
    return strncmp(sql, words, strlen(words)) == 0;
}

/* Passes over a quoted name or string, or else one byte.  A doubled quote counts as two texts. */
static const char *
skip_token(const char *at)
{
    const char *close = *at == '"' || *at == '\'' ? strchrnul(at + 1, *at) : at;

    return close + (*close != '\0');
}

/* The place after the first statement's semicolon, or the end of the text. */
static const char *
statement_end(const char *at)
{
    while (*at != '\0' && *at != ';')
        at = skip_token(at);
    return at + (*at == ';');
}

char *
haul_sql_outline(const char *sql, bool *has_more)
{
    const char *end = statement_end(sql);
    char *outline = haul_alloc((size_t) (end - sql) + 1, 1);
    size_t length = 0;

    for (const char *at = sql; at < end; at = skip_token(at))
        outline[length++] = *at == '"' || *at == '\'' ? 'x' : *at;
    *has_more = end[strspn(end, " \n")] != '\0';
    return outline;
}

/* Passes over a name, bare or in quotes, or returns NULL if the SQL begins otherwise. */
static const char *
skip_name(const char *sql, const char *name)
{
    char *quoted = haul_double_quoted(name);
    const char *form = *sql == '"' ? quoted : name;
    const char *rest = haul_sql_begins(sql, form) ? sql + strlen(form) : NULL;

    free(quoted);
    return rest;
}

bool
haul_sql_names_table(const char *sql, const char *schema, const char *name)
{
    sql = skip_name(sql, schema);
    sql = sql != NULL && *sql == '.' ? skip_name(sql + 1, name) : NULL;
    return sql != NULL && (*sql == ' ' || *sql == '\n');
}

static _Noreturn void
throw_unexpected(void)
{
    haul_throw(HAUL_EXIT_FAILED, "pg_restore's output does not match the archive\n"
                                 "hint: The archive may have changed while it was read.");
}

static void
finish_entry(script_reader *reader)
{
    haul_script *script = reader->script;

    if (reader->entry == NULL)
        return;
    if (script->item_count == reader->archive->entry_count)
        throw_unexpected();
    script->items[script->item_count++] = (haul_script_item){
        reader->entry, haul_arena_format(reader->arena, "%s%.*s\n", reader->storage,
                                         (int) (reader->end - reader->start), reader->start)};
}

/* Reads an entry's heading and its definition, and returns the place after them. */
static const char *
begin_entry(script_reader *reader, const char *heading)
{
    const haul_toc_entry *entry =
        haul_archive_find(reader->archive, (int) strtol(heading + strlen(HEADING_START), NULL, 10));
    const char *start = strstr(heading, HEADING_END);

    if (entry == NULL || start == NULL)
        throw_unexpected();
    finish_entry(reader);
    reader->entry = entry;
    reader->storage =
        entry->has_storage
            ? haul_arena_format(reader->arena, "%s%s", reader->tablespace, reader->access_method)
            : "";
    reader->start = reader->end = start + strlen(HEADING_END);

    /* pg_restore writes these kinds anew; compare _printTocEntry(). */
    if (haul_sql_begins(reader->start, entry->definition))
        reader->end += strlen(entry->definition);
    else if (!haul_toc_is(entry, "SCHEMA|BLOB METADATA|ACL"))
        throw_unexpected();
    return reader->end;
}

/* Reads a statement that is no part of a definition, and returns the place after it. */
static const char *
read_statement(script_reader *reader, const char *start)
{
    const char *end = statement_end(start);
    int length = (int) (end - start);

    if (haul_sql_begins(start, "SET default_tablespace = "))
        reader->tablespace = haul_arena_format(reader->arena, "%.*s\n", length, start);
    else if (haul_sql_begins(start, "SET default_table_access_method = "))
        reader->access_method = haul_arena_format(reader->arena, "%.*s\n", length, start);
    else if (reader->entry != NULL)
        reader->end = end;
    else if (haul_sql_begins(start, "SET ") ||
             haul_sql_begins(start, "SELECT pg_catalog.set_config("))
        haul_arena_push(reader->arena, &reader->script->settings, "%.*s", length, start);
    else
        haul_arena_push(reader->arena, &reader->script->drops, "%.*s", length, start);
    return end;
}

static void
read_script(script_reader *reader, const char *at)
{
    while (*(at += strspn(at, " \n")) != '\0')
        if (haul_sql_begins(at, HEADING_START))
            at = begin_entry(reader, at);
        else if (haul_sql_begins(at, "--") || *at == '\\') /* psql's \restrict and \unrestrict */
            at = strchrnul(at, '\n');
        else
            at = read_statement(reader, at);
    finish_entry(reader);
}

static void
run_pg_restore(haul_arena *arena, const haul_archive *archive, const haul_restore_options *options,
               haul_buffer *output)
{
    const struct
    {
        const char *flag;
        bool is_wanted;
    } flags[] = {{"pg_restore", true},
                 {"--verbose", true},
                 {"--file=-", true},
                 {"--use-list=/dev/stdin", true},
                 {"--clean", options->clean},
                 {"--if-exists", options->if_exists},
                 {"--no-owner", options->no_owner},
                 {"--no-acl", options->no_acl}};
    haul_strings arguments = {0};
    haul_buffer list = {0};

    for (size_t i = 0; i < haul_lengthof(flags); i++)
        if (flags[i].is_wanted)
            haul_strings_add(&arguments, flags[i].flag);
    for (size_t i = 0; i < options->schemas.count; i++)
        haul_strings_add(&arguments,
                         haul_arena_format(arena, "--schema=%s", options->schemas.items[i]));
    for (size_t i = 0; i < options->tables.count; i++)
        haul_strings_add(&arguments,
                         haul_arena_format(arena, "--table=%s", options->tables.items[i]));
    haul_strings_add(&arguments, "--");
    haul_strings_add(&arguments, archive->path);
    haul_strings_add(&arguments, NULL);

    for (size_t i = 0; i < archive->entry_count; i++)
        if (!archive->entries[i].has_data)
            haul_putf(&list, "%d\n", archive->entries[i].id);
    haul_program_run(&(haul_program_call){.bindir = options->bindir,
                                          .arguments = arguments.items,
                                          .input = &list,
                                          .is_verbose = true},
                     output);
    haul_buffer_free(&list);
    free(arguments.items);
}

haul_script *
haul_script_make(haul_arena *arena, const haul_archive *archive,
                 const haul_restore_options *options)
{
    haul_script *script = haul_arena_array(arena, 1, sizeof(*script));
    script_reader reader = {.arena = arena,
                            .archive = archive,
                            .script = script,
                            .tablespace = "",
                            .access_method = ""};
    haul_buffer output = {0};

    script->items = haul_arena_array(arena, archive->entry_count, sizeof(haul_script_item));
    run_pg_restore(arena, archive, options, &output);
    read_script(&reader, haul_resource_keep(output.data));
    haul_resource_release(output.data);
    if (script->settings.count == 0)
        throw_unexpected();
    return script;
}
