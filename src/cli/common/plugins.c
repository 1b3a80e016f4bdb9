/*
 * plugins.c: finds the folder of the format plug-ins.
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

/*
 * The folder relative to the executable, so that an installation can be moved; or else the built-in
 * path.
 */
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
