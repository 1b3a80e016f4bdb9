/*
 * settings.c: defines the pg_haul.* settings.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "core/pipeline/pipeline.h"
#include "server/runtime/settings.h"

haul_settings haul_setting;

static const struct config_enum_entry report_levels[] = {
    {"off", 0, false}, {"log", LOG, false}, {"notice", NOTICE, false}, {NULL, 0, false}};

/* Each entry's value is its place in this list. */
static const struct config_enum_entry kernel_names[] = {{"auto", 0, false}, {"scalar", 1, false},
                                                        {"avx2", 2, false}, {"avx512", 3, false},
                                                        {"neon", 4, false}, {NULL, 0, false}};
static int kernel_choice;

static bool
check_kernel(int *choice, void **extra, GucSource source)
{
    if (haul_kernel_find(kernel_names[*choice].name) != NULL)
        return true;
    GUC_check_errdetail("This processor cannot run the %s kernel.", kernel_names[*choice].name);
    return false;
}

static void
assign_kernel(int choice, void *extra)
{
    haul_setting.kernel = haul_kernel_find(kernel_names[choice].name);
}

/* Only a client knows whether it can take several rows in a message, so no default may say so. */
static bool
check_large_messages(bool *value, void **extra, GucSource source)
{
    if (!*value || source == PGC_S_SESSION)
        return true;
    GUC_check_errdetail("Only SET can turn it on, since most clients need one row in a message.");
    return false;
}

static void
define_switch(const char *name, const char *purpose, bool *value, bool initial, GucContext context)
{
    *value = initial;
    DefineCustomBoolVariable(name, purpose, NULL, value, initial, context, 0, NULL, NULL, NULL);
}

static void
define_number(const char *name, const char *purpose, int *value, int initial, int least, int most,
              GucContext context, int unit)
{
    *value = initial;
    DefineCustomIntVariable(name, purpose, NULL, value, initial, least, most, context, unit, NULL,
                            NULL, NULL);
}

void
haul_settings_define(bool behind_hook)
{
    define_switch("pg_haul.enabled", "Lets pg_haul run COPY, and store the rows of large queries.",
                  &haul_setting.enabled, true, PGC_USERSET);
    define_switch("pg_haul.allow", "Permits pg_haul to do its work, if it is enabled.",
                  &haul_setting.allow, true, PGC_SUSET);
    define_switch("pg_haul.inserts",
                  "Lets pg_haul store the rows of a large INSERT, CREATE TABLE AS or refresh.",
                  &haul_setting.inserts, true, PGC_USERSET);
    define_switch("pg_haul.bypass_hooks",
                  "Lets pg_haul run COPY even though that hides it from another extension.",
                  &haul_setting.bypass_hooks, false, PGC_SUSET);
    DefineCustomBoolVariable("pg_haul.large_messages",
                             "Lets COPY TO send this client many rows in each message.", NULL,
                             &haul_setting.large_messages, false, PGC_USERSET, GUC_NOT_IN_SAMPLE,
                             check_large_messages, NULL, NULL);

    /* The command asks for this before its first COPY, to choose how it sends the rows. */
    haul_setting.behind_hook = behind_hook;
    DefineCustomBoolVariable(
        "pg_haul.behind_hook", "Shows whether pg_haul is loaded behind another extension's hook.",
        NULL, &haul_setting.behind_hook, behind_hook, PGC_INTERNAL,
        GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL, NULL);

    define_number("pg_haul.threads", "Helper threads for one COPY, or -1 to choose automatically.",
                  &haul_setting.threads, -1, -1, HAUL_MAX_HELPERS, PGC_USERSET, 0);
    define_number("pg_haul.max_threads",
                  "Helper threads in the whole cluster, or -1 to choose automatically.",
                  &haul_setting.max_threads, -1, -1, 1024, PGC_SIGHUP, 0);
    define_number("pg_haul.min_bytes", "Smaller inputs are stored by the server's insert routine.",
                  &haul_setting.min_bytes, 64 << 10, 0, INT_MAX, PGC_USERSET, GUC_UNIT_BYTE);
    define_number("pg_haul.chunk_bytes", "The most data that a thread takes at a time.",
                  &haul_setting.chunk_bytes, 256 << 10, 64, 16 << 20, PGC_USERSET, GUC_UNIT_BYTE);

    DefineCustomEnumVariable("pg_haul.kernel", "The instruction set that scans the data.", NULL,
                             &kernel_choice, 0, kernel_names, PGC_USERSET, 0, check_kernel,
                             assign_kernel, NULL);
    DefineCustomEnumVariable("pg_haul.report", "Where to report the path that each COPY takes.",
                             NULL, &haul_setting.report_level, 0, report_levels, PGC_USERSET, 0,
                             NULL, NULL, NULL);
    MarkGUCPrefixReserved("pg_haul");
}
