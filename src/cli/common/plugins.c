/*
 * plugins.c: finds the folder of the format plug-ins.
 */
#include "cli/common/plugins.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The Makefile defines both; these suit a server built from source with its default prefix. */
#ifndef HAUL_PLUGINS
#define HAUL_PLUGINS "/usr/local/pgsql/lib/pg_haul"
#define HAUL_PLUGINS_FROM_BINDIR "../lib/pg_haul"
#endif

/* The folder is looked for relative to the executable first, so that an installation can move. */
const char *
haul_plugin_folder(void)
{
    static char relative[PATH_MAX + sizeof(HAUL_PLUGINS_FROM_BINDIR)];
    static const char *folder;
    char program[PATH_MAX];

    if (folder != NULL)
        return folder;
    if (realpath("/proc/self/exe", program) != NULL)
        (void) snprintf(relative, sizeof(relative), "%s/%s", dirname(program),
                        HAUL_PLUGINS_FROM_BINDIR);
    folder = access(relative, F_OK) == 0 ? relative : HAUL_PLUGINS;
    return folder;
}
