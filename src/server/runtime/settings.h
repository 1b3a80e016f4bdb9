/*
 * settings.h: the pg_haul.* settings.  Helper threads never read them.
 */
#ifndef HAUL_SERVER_RUNTIME_SETTINGS_H
#define HAUL_SERVER_RUNTIME_SETTINGS_H

#include "core/scan/kernel.h"

typedef struct haul_settings
{
    bool enabled;
    bool allow;
    bool inserts;
    bool bypass_hooks;
    bool large_messages;
    bool behind_hook; /* read-only */
    int threads;      /* -1: automatic */
    int max_threads;  /* -1: automatic */
    int min_bytes;
    int chunk_bytes;
    int report_level; /* an error level, or 0 */
    const haul_kernel *kernel;
} haul_settings;

extern haul_settings haul_setting;

/* Called by _PG_init.  `behind_hook` says that another library has set the utility hook before. */
void haul_settings_define(bool behind_hook);

#endif
