/*
 * formats.c: where the server's plug-ins live, and the view haul.formats.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "core/format/registry.h"
#include "server/runtime/formats.h"

PGDLLEXPORT Datum haul_list_formats(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(haul_list_formats);

const char *
haul_server_plugin_folder(void)
{
    static char folder[MAXPGPATH];

    if (folder[0] == '\0')
        join_path_components(folder, pkglib_path, HAUL_PLUGIN_FOLDER);
    return folder;
}

char *
haul_format_names(void)
{
    char name[HAUL_FORMAT_NAME_SIZE] = "";
    StringInfoData names;

    initStringInfo(&names);
    while (haul_format_next(haul_server_plugin_folder(), name))
        appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", name);
    return names.data;
}

static Datum
utf8_datum(const char *string)
{
    return CStringGetTextDatum(pg_any_to_server(string, (int) strlen(string), PG_UTF8));
}

/* Makes a text[] of a list of names that ends with NULL, or that is NULL. */
static Datum
names_datum(const char *const *names)
{
    ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);

    for (; names != NULL && *names != NULL; names++)
        accumArrayResult(array, utf8_datum(*names), false, TEXTOID, CurrentMemoryContext);
    return makeArrayResult(array, CurrentMemoryContext);
}

static void
put_format(const ReturnSetInfo *result, const haul_format *format)
{
    Datum values[] = {
        utf8_datum(format->name),
        BoolGetDatum(haul_format_builtin(format->name) != NULL),
        BoolGetDatum(format->reader != NULL),
        BoolGetDatum(format->writer != NULL),
        names_datum(format->read_options),
        names_datum(format->write_options),
        utf8_datum(format->description != NULL ? format->description : ""),
    };
    bool nulls[lengthof(values)] = {0};

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * Returns the rows of haul.formats.  An unsound plug-in is left out with a warning, so that it does
 * not hide the others.
 */
Datum
haul_list_formats(PG_FUNCTION_ARGS)
{
    char name[HAUL_FORMAT_NAME_SIZE] = "";

    InitMaterializedSRF(fcinfo, 0);
    while (haul_format_next(haul_server_plugin_folder(), name))
    {
        haul_error error;
        const haul_format *format = haul_format_load(haul_server_plugin_folder(), name, &error);

        if (format != NULL)
            put_format((ReturnSetInfo *) fcinfo->resultinfo, format);
        else
            ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s", error.message),
                    error.hint[0] != '\0' ? errhint("%s", error.hint) : 0);
    }
    return (Datum) 0;
}

bool
haul_stream_interrupted(haul_stream *stream)
{
    return QueryCancelPending || ProcDiePending;
}
