/*
 * options.c: sorts COPY's options into the server's, pg_haul's and the format's.
 *
 * Whatever stock COPY knows is left for the server to check, so that it words the errors.  An
 * unknown format or option gets the error that stock COPY gives it, with a hint added.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "server/compat/copy.h"
#include "server/copy/options.h"
#include "server/runtime/errors.h"
#include "server/runtime/formats.h"

typedef enum option_scope
{
    SCOPE_SYNTAX,    /* the option belongs to the built-in formats */
    SCOPE_LOAD,      /* it applies to a COPY FROM in any format */
    SCOPE_STATEMENT, /* it applies to any COPY in any format */
    SCOPE_INTERNAL   /* the server takes it, but does not document it */
} option_scope;

typedef struct stock_option
{
    const char *name;
    int since; /* the first major version that has it */
    option_scope scope;
} stock_option;

static const stock_option stock_options[] = {
    {"format", 15, SCOPE_STATEMENT},      {"delimiter", 15, SCOPE_SYNTAX},
    {"null", 15, SCOPE_SYNTAX},           {"default", 16, SCOPE_SYNTAX},
    {"header", 15, SCOPE_SYNTAX},         {"quote", 15, SCOPE_SYNTAX},
    {"escape", 15, SCOPE_SYNTAX},         {"force_quote", 15, SCOPE_SYNTAX},
    {"force_not_null", 15, SCOPE_SYNTAX}, {"force_null", 15, SCOPE_SYNTAX},
    {"freeze", 15, SCOPE_LOAD},           {"encoding", 15, SCOPE_STATEMENT},
    {"on_error", 17, SCOPE_LOAD},         {"reject_limit", 18, SCOPE_LOAD},
    {"log_verbosity", 17, SCOPE_LOAD},    {"convert_selectively", 15, SCOPE_INTERNAL},
    {"force_array", 19, SCOPE_SYNTAX},
};

/* The most options that a built-in format is given. */
#define BUILTIN_OPTIONS 9

static bool
is_named(const DefElem *option, const char *name)
{
    return strcmp(option->defname, name) == 0;
}

static DefElem *
find_option(List *options, const char *name)
{
    ListCell *cell;

    foreach(cell, options)
        if (is_named(lfirst_node(DefElem, cell), name))
            return lfirst_node(DefElem, cell);
    return NULL;
}

/* Whether this server takes the option on behalf of the statement's format. */
static bool
server_takes(const haul_copy_statement *statement, const stock_option *option)
{
    return option->since <= PG_MAJORVERSION_NUM &&
           (statement->builtin || option->scope == SCOPE_LOAD || option->scope == SCOPE_STATEMENT);
}

static bool
is_server_option(const haul_copy_statement *statement, const DefElem *option)
{
    for (size_t i = 0; i < lengthof(stock_options); i++)
        if (is_named(option, stock_options[i].name))
            return server_takes(statement, &stock_options[i]);
    return false;
}

/* The options that the format declares for the statement's direction. */
static const char *const *
declared_options(const haul_copy_statement *statement)
{
    return statement->copy->is_from ? statement->format->read_options
                                    : statement->format->write_options;
}

/* Lists the options that the statement could have, for a hint. */
static char *
valid_options(const haul_copy_statement *statement)
{
    const char *const *declared = declared_options(statement);
    StringInfoData names;

    initStringInfo(&names);
    for (size_t i = 0; i < lengthof(stock_options); i++)
    {
        const stock_option *option = &stock_options[i];

        if (server_takes(statement, option) &&
            (option->scope == SCOPE_STATEMENT ||
             (option->scope == SCOPE_LOAD && statement->copy->is_from) ||
             haul_names_include(declared, option->name)))
            appendStringInfo(&names, "%s, ", option->name);
    }
    for (; !statement->builtin && declared != NULL && *declared != NULL; declared++)
        appendStringInfo(&names, "%s, ", *declared);
    appendStringInfoString(&names, statement->copy->is_from
                                       ? "on_conflict, conflict_key, compression"
                                       : "compression");
    return names.data;
}

/* Loads the plug-in that the FORMAT option names, or raises an error. */
static const haul_format *
load_plugin(const haul_copy_statement *statement, const DefElem *option, const char *name)
{
    bool is_from = statement->copy->is_from;
    const haul_format *format;
    haul_error error;

    if (!haul_format_exists(haul_server_plugin_folder(), name))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("COPY format \"%s\" not recognized", name),
                errhint("Valid formats are: %s.", haul_format_names()),
                parser_errposition(statement->pstate, option->location));
    format = haul_format_load(haul_server_plugin_folder(), name, &error);
    if (format == NULL)
        haul_raise(&error);
    if (is_from ? format->reader == NULL : format->writer == NULL)
        ereport(
            ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("COPY format \"%s\" cannot be used with COPY %s", name, is_from ? "FROM" : "TO"),
            parser_errposition(statement->pstate, option->location));
    return format;
}

static haul_compression
compression_of(const haul_copy_statement *statement, DefElem *option)
{
    const char *name = defGetString(option);
    haul_compression compression;

    if (!haul_compression_named(name, &compression))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("COPY compression \"%s\" not recognized", name),
                errhint("Valid compressions are: %s.", HAUL_COMPRESSION_NAMES),
                parser_errposition(statement->pstate, option->location));
    return compression;
}

static haul_on_conflict
on_conflict_of(const haul_copy_statement *statement, DefElem *option)
{
    const char *action = defGetString(option);

    if (pg_strcasecmp(action, "skip") == 0)
        return HAUL_ON_CONFLICT_SKIP;
    if (pg_strcasecmp(action, "update") == 0)
        return HAUL_ON_CONFLICT_UPDATE;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("COPY ON_CONFLICT \"%s\" not recognized", action),
            errhint("Valid actions are: skip, update."),
            parser_errposition(statement->pstate, option->location));
}

static List *
conflict_key_of(const haul_copy_statement *statement, const DefElem *option)
{
    if (option->arg == NULL || !IsA(option->arg, List))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("argument to option \"%s\" must be a list of column names", option->defname),
                parser_errposition(statement->pstate, option->location));
    if (find_option(statement->copy->options, "on_conflict") == NULL)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("COPY CONFLICT_KEY requires ON_CONFLICT"),
                parser_errposition(statement->pstate, option->location));
    return (List *) option->arg;
}

/* Whether the option is one of pg_haul's for upserts.  A plug-in that has its name keeps it. */
static bool
is_upsert_option(const haul_copy_statement *statement, const DefElem *option)
{
    return statement->copy->is_from &&
           (is_named(option, "on_conflict") || is_named(option, "conflict_key")) &&
           !haul_names_include(declared_options(statement), option->defname);
}

/* Refuses an ENCODING that a UTF-8 format would ignore.  The server refuses unknown names. */
static void
check_encoding(const haul_copy_statement *statement)
{
    DefElem *option = find_option(statement->server_options, "encoding");
    int encoding;

    if (option == NULL || (statement->format->flags & HAUL_FORMAT_UTF8) == 0)
        return;
    encoding = pg_char_to_encoding(defGetString(option));
    if (encoding >= 0 && encoding != PG_UTF8)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("COPY format \"%s\" is always encoded in UTF8", statement->format->name),
                parser_errposition(statement->pstate, option->location));
}

/* Applies one option, or adds it to the list of whoever is to check it. */
static void
sort_option(haul_copy_statement *statement, DefElem *option)
{
    bool repeated = find_option(statement->copy->options, option->defname) != option;

    if (is_named(option, "compression"))
    {
        statement->compression = compression_of(statement, option);
        statement->extended = true;
    }
    else if (is_upsert_option(statement, option))
    {
        if (is_named(option, "on_conflict"))
            statement->on_conflict = on_conflict_of(statement, option);
        else
            statement->conflict_key = conflict_key_of(statement, option);
        statement->extended = true;
    }
    else if (is_server_option(statement, option))
    {
        /* Without a FORMAT, the server sees a plug-in's statement as one in text. */
        if (statement->builtin || !is_named(option, "format"))
        {
            statement->server_options = lappend(statement->server_options, option);
            return;
        }
    }
    else if (!statement->builtin &&
             haul_names_include(declared_options(statement), option->defname))
        statement->format_options = lappend(statement->format_options, option);
    else
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                errmsg("option \"%s\" not recognized", option->defname),
                errhint("Valid options for COPY %s in format \"%s\" are: %s.",
                        statement->copy->is_from ? "FROM" : "TO", statement->format->name,
                        valid_options(statement)),
                parser_errposition(statement->pstate, option->location));

    if (repeated)
        errorConflictingDefElem(option, statement->pstate);
}

static const char *
string_of(const DefElem *option)
{
    return option != NULL && option->arg != NULL && IsA(option->arg, String) ? strVal(option->arg)
                                                                             : NULL;
}

const char *
haul_option_string(const haul_copy_statement *statement, const char *name)
{
    return string_of(find_option(statement->server_options, name));
}

/* The word after FORMAT; "text" if there is none, or if the server is sure to refuse it. */
static const char *
format_name(const DefElem *option)
{
    return string_of(option) != NULL ? string_of(option) : "text";
}

/* The format of that name that this server has itself, or NULL. */
static const haul_format *
stock_format(const char *name)
{
    if (HAUL_COPY_HAS_JSON && strcmp(name, haul_json_format.name) == 0)
        return &haul_json_format;
    return haul_format_builtin(name);
}

void
haul_options_sort(haul_copy_statement *statement)
{
    const DefElem *format = find_option(statement->copy->options, "format");
    ListCell *cell;

    statement->format = stock_format(format_name(format));
    statement->builtin = statement->format != NULL;
    statement->extended = !statement->builtin;
    if (!statement->builtin)
        statement->format = load_plugin(statement, format, format_name(format));

    statement->compression = HAUL_COMPRESSION_NONE;
    statement->server_options = NIL;
    statement->format_options = NIL;
    foreach(cell, statement->copy->options)
        sort_option(statement, lfirst_node(DefElem, cell));
    check_encoding(statement);
}

bool
haul_options_are_for_citus(const CopyStmt *copy)
{
    return strcmp(format_name(find_option(copy->options, "format")), "result") == 0 ||
           find_option(copy->options, "append_to_shard") != NULL;
}

bool
haul_options_are_extended(const CopyStmt *copy)
{
    const char *name = format_name(find_option(copy->options, "format"));

    return find_option(copy->options, "compression") != NULL ||
           (copy->is_from && find_option(copy->options, "on_conflict") != NULL) ||
           (stock_format(name) == NULL && haul_format_exists(haul_server_plugin_folder(), name));
}

/* Turns flags by attribute into flags by column of the COPY. */
static const bool *
flagged_columns(const bool *flags, List *attnums)
{
    bool *columns = palloc0(sizeof(bool) * list_length(attnums));
    ListCell *cell;

    foreach(cell, attnums)
        columns[foreach_current_index(cell)] = flags != NULL && flags[lfirst_int(cell) - 1];
    return columns;
}

/* Returns the value of a built-in format's option "header". */
static const char *
header_option(const CopyFormatOptions *parsed)
{
    if (parsed->header_line == COPY_HEADER_FALSE)
        return "false";
    if (parsed->header_line == COPY_HEADER_TRUE || parsed->header_line == COPY_HEADER_MATCH)
        return "true";
    return psprintf("%d", (int) parsed->header_line);
}

/* Turns the options that the server has parsed into a built-in format's, and returns how many. */
static size_t
builtin_options(const haul_copy_statement *statement, const CopyFormatOptions *parsed,
                List *attnums, haul_option *options)
{
    DefElem *marker = find_option(statement->server_options, "default");
    size_t count = 0;

    if (haul_copy_is_binary(parsed))
        return 0;
    if (statement->format == &haul_json_format)
    {
        options[0] = (haul_option){"force_array", "true", NULL};
        return haul_copy_forces_array(parsed) ? 1 : 0;
    }
    options[count++] = (haul_option){"delimiter", parsed->delim, NULL};
    options[count++] = (haul_option){"null", parsed->null_print, NULL};
    options[count++] = (haul_option){"header", header_option(parsed), NULL};
    if (marker != NULL)
        options[count++] = (haul_option){"default", defGetString(marker), NULL};
    if (!haul_copy_is_csv(parsed))
        return count;

    options[count++] = (haul_option){"quote", parsed->quote, NULL};
    options[count++] = (haul_option){"escape", parsed->escape, NULL};
    if (!statement->copy->is_from)
    {
        options[count++] =
            (haul_option){"force_quote", NULL, flagged_columns(parsed->force_quote_flags, attnums)};
        return count;
    }
    if (HAUL_CSV_HAS_END_MARKER)
        options[count++] = (haul_option){"end_marker", "true", NULL};
    options[count++] = (haul_option){"force_not_null", NULL,
                                     flagged_columns(parsed->force_notnull_flags, attnums)};
    options[count++] =
        (haul_option){"force_null", NULL, flagged_columns(parsed->force_null_flags, attnums)};
    return count;
}

/* The position among the COPY's columns of one that an option names. */
static int
named_column(const haul_copy_statement *statement, const DefElem *option, const char *name,
             TupleDesc descriptor, List *attnums)
{
    ListCell *cell;

    foreach(cell, attnums)
        if (strcmp(NameStr(TupleDescAttr(descriptor, lfirst_int(cell) - 1)->attname), name) == 0)
            return foreach_current_index(cell);
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("column \"%s\" of option \"%s\" not referenced by COPY", name, option->defname),
            parser_errposition(statement->pstate, option->location));
}

/* Turns an option into a plug-in's: a string, or flags for a list of columns or a star. */
static haul_option
plugin_option(const haul_copy_statement *statement, DefElem *option, TupleDesc descriptor,
              List *attnums)
{
    bool *columns;
    ListCell *cell;

    if (option->arg == NULL)
        return (haul_option){option->defname, "true", NULL};
    if (!IsA(option->arg, A_Star) && !IsA(option->arg, List))
    {
        const char *value = defGetString(option);

        if (statement->format->flags & HAUL_FORMAT_UTF8)
            value = pg_server_to_any(value, (int) strlen(value), PG_UTF8);
        return (haul_option){option->defname, value, NULL};
    }

    columns = palloc(sizeof(bool) * list_length(attnums));
    memset(columns, IsA(option->arg, A_Star), sizeof(bool) * list_length(attnums));
    if (IsA(option->arg, List))
        foreach(cell, (List *) option->arg)
            columns[named_column(statement, option, strVal(lfirst(cell)), descriptor, attnums)] =
                true;
    return (haul_option){option->defname, NULL, columns};
}

/* Tells a plug-in where the server's temporary files go, and under what limit. */
static void
offer_temp_space(haul_setup *setup)
{
    char *directory = palloc(MAXPGPATH);

    PrepareTempTablespaces();
    TempTablespacePath(directory, GetNextTempTableSpace());

    /* The server makes this directory on first use.  A failure shows when a file is made there. */
    (void) MakePGDirectory(directory);
    setup->temp_directory = directory;
    setup->temp_limit = temp_file_limit < 0 ? 0 : Max((uint64) temp_file_limit * 1024, 1);
}

void
haul_options_for_format(const haul_copy_statement *statement, const CopyFormatOptions *parsed,
                        TupleDesc descriptor, List *attnums, haul_setup *setup)
{
    haul_option *options =
        palloc(sizeof(haul_option) * (BUILTIN_OPTIONS + list_length(statement->format_options)));
    ListCell *cell;

    setup->options = options;
    if (statement->builtin)
    {
        setup->option_count = builtin_options(statement, parsed, attnums, options);
        return;
    }
    foreach(cell, statement->format_options)
        *options++ = plugin_option(statement, lfirst_node(DefElem, cell), descriptor, attnums);
    setup->option_count = list_length(statement->format_options);
    offer_temp_space(setup);
}
