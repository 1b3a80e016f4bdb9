/*
 * plugins.c: the plug-in folder is looked for from the executable, so an installation can be moved.
 */
#include "cli/common/plugins.h"

#include "cli/common/text.h"

#include <stdlib.h>
#include <unistd.h>

/* The Makefile defines both; these suit a server built from source with its default prefix. */
#ifndef HAUL_PLUGINS
#define HAUL_PLUGINS "/usr/local/pgsql/lib/pg_haul"
#define HAUL_PLUGINS_FROM_BINDIR "../lib/pg_haul"
#endif

static const char *
find_folder(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    char *folder;

    if (program == NULL)
        return HAUL_PLUGINS;
    *strrchr(program, '/') = '\0';
    folder = haul_string("%s/%s", program, HAUL_PLUGINS_FROM_BINDIR);
    free(program);
    if (access(folder, F_OK) == 0)
        return folder;
    free(folder);
    return HAUL_PLUGINS;
}

const char *
haul_plugin_folder(void)
{
    static const char *folder;

    if (folder == NULL)
        folder = find_folder();
    return folder;
}
