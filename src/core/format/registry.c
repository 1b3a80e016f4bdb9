/*
 * registry.c: the built-in formats, and the loading of plug-ins.
 *
 * Any user who may run COPY chooses the name, and loading a library runs its code.  So a name
 * becomes a path only in plugin_path(), which admits nothing that could lead out of the folder.
 */
#include "core/format/registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/format/builtin.h"
#include "core/io/suffix.h"

#define PLUGIN_SUFFIX ".so"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

const haul_format haul_text_format = {
    .version = HAUL_FORMAT_VERSION,
    .name = "text",
    .description = "PostgreSQL's text format",
    .flags = HAUL_FORMAT_TEXTUAL,
    .read_options = NAMES("delimiter", "null", "header", "default"),
    .write_options = NAMES("delimiter", "null", "header"),
    .reader = &haul_text_reader,
    .writer = &haul_text_writer,
};

const haul_format haul_csv_format = {
    .version = HAUL_FORMAT_VERSION,
    .name = "csv",
    .description = "comma-separated values",
    .flags = HAUL_FORMAT_TEXTUAL,
    .read_options = NAMES("delimiter", "null", "header", "default", "quote", "escape",
                          "force_not_null", "force_null"),
    .write_options = NAMES("delimiter", "null", "header", "quote", "escape", "force_quote"),
    .suffixes = NAMES(".csv"),
    .reader = &haul_csv_reader,
    .writer = &haul_csv_writer,
};

const haul_format haul_binary_format = {
    .version = HAUL_FORMAT_VERSION,
    .name = "binary",
    .description = "PostgreSQL's binary format",
    .suffixes = NAMES(".pgcopy"),
    .reader = &haul_binary_reader,
    .writer = &haul_binary_writer,
};

static const haul_format *const builtins[] = {&haul_text_format, &haul_csv_format,
                                              &haul_binary_format};

bool
haul_names_include(const char *const *names, const char *name)
{
    for (; names != NULL && *names != NULL; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

const haul_format *
haul_format_builtin(const char *name)
{
    for (size_t i = 0; i < haul_lengthof(builtins); i++)
        if (strcmp(builtins[i]->name, name) == 0)
            return builtins[i];
    return NULL;
}

/* Makes the path of a plug-in.  False unless the name is well-formed and the file exists. */
static bool
plugin_path(const char *folder, const char *name, char path[PATH_MAX])
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    struct stat file;

    if (folder == NULL || length == 0 || length >= HAUL_FORMAT_NAME_SIZE || name[length] != '\0')
        return false;
    if (snprintf(path, PATH_MAX, "%s/%s" PLUGIN_SUFFIX, folder, name) >= PATH_MAX)
        return false;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

bool
haul_format_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];

    return haul_format_builtin(name) != NULL || plugin_path(folder, name, path);
}

/* Whether a format has the callbacks that format.h does not call optional. */
static bool
has_required_calls(const haul_format *format)
{
    const haul_reader *reader = format->reader;
    const haul_writer *writer = format->writer;

    if (reader != NULL && (reader->open == NULL || reader->parse == NULL || reader->close == NULL ||
                           (reader->cut == NULL) == (reader->fetch == NULL)))
        return false;
    if (writer != NULL && (writer->open == NULL || writer->encode == NULL || writer->close == NULL))
        return false;
    return reader != NULL || writer != NULL;
}

/*
 * Whether what a library's entry point returned can be used as the format of that name.  The
 * version is checked first, since it says what the rest of the struct means.
 */
static bool
check_plugin(const haul_format *format, const char *name, haul_error *error)
{
    if (format == NULL)
        return haul_fail(error, HAUL_ERROR_UNSUPPORTED,
                         "library \"%s" PLUGIN_SUFFIX "\" is not a format plug-in", name);
    if (format->version < 1 || format->version > HAUL_FORMAT_VERSION)
    {
        haul_fail(error, HAUL_ERROR_UNSUPPORTED,
                  "plug-in \"%s\" was built for version %d of the format interface, not %d", name,
                  format->version, HAUL_FORMAT_VERSION);
        (void) snprintf(error->hint, sizeof(error->hint),
                        "Rebuild it against the installed pg_haul/format.h.");
        return false;
    }
    if (format->name == NULL || strcmp(format->name, name) != 0)
        return haul_fail(error, HAUL_ERROR_UNSUPPORTED,
                         "plug-in \"%s\" defines a format of another name", name);
    if (!has_required_calls(format))
        return haul_fail(error, HAUL_ERROR_UNSUPPORTED,
                         "plug-in \"%s\" does not provide the calls that a format needs", name);
    return true;
}

const haul_format *
haul_format_load(const char *folder, const char *name, haul_error *error)
{
    const haul_format *format = haul_format_builtin(name);
    const haul_format *(*entry)(void);
    char path[PATH_MAX];
    void *library;

    if (format != NULL)
        return format;
    if (!plugin_path(folder, name, path))
    {
        haul_fail(error, HAUL_ERROR_OPTION, "format \"%s\" not recognized", name);
        return NULL;
    }

    /* Opening a library again only counts a reference, so the dynamic linker is the cache. */
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
    {
        haul_fail(error, HAUL_ERROR_UNSUPPORTED, "could not load plug-in \"%s\": %s", name,
                  dlerror());
        return NULL;
    }
    entry = (const haul_format *(*) (void) ) dlsym(library, "haul_format_entry");
    format = entry != NULL ? entry() : NULL;
    if (check_plugin(format, name, error))
        return format;
    dlclose(library);
    return NULL;
}

/* Replaces name with the plug-in name that sorts next after it.  False if there is none. */
static bool
next_plugin(const char *folder, char name[HAUL_FORMAT_NAME_SIZE])
{
    DIR *directory = folder != NULL ? opendir(folder) : NULL;
    char best[HAUL_FORMAT_NAME_SIZE] = "";
    const struct dirent *entry;

    if (directory == NULL)
        return false;
    while ((entry = readdir(directory)) != NULL)
    {
        char stem[HAUL_FORMAT_NAME_SIZE] = "";
        size_t length = strcspn(entry->d_name, ".");

        if (length >= sizeof(stem) || strcmp(entry->d_name + length, PLUGIN_SUFFIX) != 0)
            continue;
        memcpy(stem, entry->d_name, length);
        if (strcmp(stem, name) > 0 && (best[0] == '\0' || strcmp(stem, best) < 0) &&
            haul_format_builtin(stem) == NULL && haul_format_exists(folder, stem))
            memcpy(best, stem, sizeof(best));
    }
    closedir(directory);
    memcpy(name, best, sizeof(best));
    return best[0] != '\0';
}

bool
haul_format_next(const char *folder, char name[HAUL_FORMAT_NAME_SIZE])
{
    const char *previous = "";

    for (size_t i = 0; i < haul_lengthof(builtins); i++)
    {
        if (strcmp(name, previous) == 0)
        {
            (void) snprintf(name, HAUL_FORMAT_NAME_SIZE, "%s", builtins[i]->name);
            return true;
        }
        previous = builtins[i]->name;
    }
    if (strcmp(name, previous) == 0)
        name[0] = '\0';
    return next_plugin(folder, name);
}

/* Loads the next valid format in the order of haul_format_next().  NULL after the last. */
static const haul_format *
load_next(const char *folder, char name[HAUL_FORMAT_NAME_SIZE])
{
    const haul_format *format = NULL;
    haul_error ignored;

    while (format == NULL && haul_format_next(folder, name))
        format = haul_format_load(folder, name, &ignored);
    return format;
}

const haul_format *
haul_format_of_path(const char *folder, const char *path, size_t length)
{
    char name[HAUL_FORMAT_NAME_SIZE] = "";

    for (const haul_format *format; (format = load_next(folder, name)) != NULL;)
        for (size_t i = 0; format->suffixes != NULL && format->suffixes[i] != NULL; i++)
            if (haul_has_suffix(path, length, format->suffixes[i]))
                return format;
    return NULL;
}

const haul_format *
haul_format_of_content(const char *folder, const char *data, size_t length)
{
    char name[HAUL_FORMAT_NAME_SIZE] = "";

    for (const haul_format *format; (format = load_next(folder, name)) != NULL;)
        if (format->reader != NULL && format->reader->recognize != NULL &&
            format->reader->recognize(data, length))
            return format;
    return NULL;
}
