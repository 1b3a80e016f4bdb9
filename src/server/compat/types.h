/*
 * types.h: time zone abbreviations and settings, as they differ between major versions.
 */
#ifndef HAUL_SERVER_COMPAT_TYPES_H
#define HAUL_SERVER_COMPAT_TYPES_H

#include "utils/datetime.h"
#include "utils/guc_tables.h"

/*
 * The kind of zone that a lower-case word abbreviates in this session, or UNKNOWN_FIELD.  slot
 * chooses an entry of the server's lookup cache, and is below MAXDATEFIELDS.
 */
static inline int
haul_zone_abbreviation(int slot, const char *word, int *offset)
{
    pg_tz *zone;

#if PG_VERSION_NUM >= 160000
    DateTimeErrorExtra extra;
    int kind;

    return DecodeTimezoneAbbrev(slot, word, &kind, offset, &zone, &extra) == 0 ? kind : DYNTZ;
#else
    return DecodeTimezoneAbbrev(slot, unconstify(char *, word), offset, &zone);
#endif
}

/* The server's record of a setting that exists. */
static inline struct config_generic *
haul_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
    return find_option(name, false, false, ERROR);
#else
    struct config_generic **settings = get_guc_variables();

    for (int i = 0; i < GetNumConfigOptions(); i++)
        if (strcmp(settings[i]->name, name) == 0)
            return settings[i];
    elog(ERROR, "there is no setting \"%s\"", name);
#endif
}

/* The variable of a setting whose type is string. */
static inline char *const *
haul_string_variable(const struct config_generic *setting)
{
#if PG_VERSION_NUM >= 190000
    return setting->_string.variable;
#else
    return ((const struct config_string *) setting)->variable;
#endif
}

#endif
