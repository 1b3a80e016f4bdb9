/*
 * codec_enum.c: copies an enum's labels into a table that helper threads can read.
 *
 * An invalidation can arrive while helpers are running, so each statement gets its own copy of the
 * cached table.  A label that this transaction has added is left out: the server decides whether
 * it may be used yet.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/value/labels.h"
#include "server/types/codec.h"

typedef struct cached_enum
{
    struct cached_enum *next;
    Oid type;
    size_t size;
    char table[FLEXIBLE_ARRAY_MEMBER];
} cached_enum;

static cached_enum *cached_enums;
static bool listening;
static uint64 invalidations;

/* The invalidation callback: drops every cached table. */
static void
forget_enums(Datum argument, int cache, uint32 hash)
{
    invalidations++;
    while (cached_enums != NULL)
    {
        cached_enum *next = cached_enums->next;

        pfree(cached_enums);
        cached_enums = next;
    }
}

static void
remember(Oid type, const haul_labels *labels, size_t size)
{
    cached_enum *entry = MemoryContextAlloc(CacheMemoryContext, sizeof(cached_enum) + size);

    entry->next = cached_enums;
    entry->type = type;
    entry->size = size;
    memcpy(entry->table, labels, size);
    cached_enums = entry;
}

/* Builds an enum's table from the catalog, and caches it if it is complete and still valid. */
static const haul_labels *
read_labels(Oid type)
{
    uint64 invalidations_before = invalidations;
    CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    haul_label *list = palloc((size_t) rows->n_members * sizeof(haul_label));
    const haul_labels *labels;
    size_t count = 0;
    size_t size;

    for (int i = 0; i < rows->n_members; i++)
    {
        Form_pg_enum row = (Form_pg_enum) GETSTRUCT(&rows->members[i]->tuple);

        if (!EnumUncommitted(row->oid))
            list[count++] = (haul_label){NameStr(row->enumlabel), row->oid};
    }
    size = haul_labels_size(list, count);
    labels = haul_labels_build(palloc(size), list, count);
    if (count == (size_t) rows->n_members && invalidations == invalidations_before)
        remember(type, labels, size);
    ReleaseSysCacheList(rows);
    return labels;
}

const haul_labels *
haul_enum_labels(Oid type)
{
    if (!listening)
    {
        CacheRegisterSyscacheCallback(ENUMTYPOIDNAME, forget_enums, 0);
        listening = true;
    }
    for (const cached_enum *entry = cached_enums; entry != NULL; entry = entry->next)
        if (entry->type == type)
            return memcpy(palloc(entry->size), entry->table, entry->size);
    return read_labels(type);
}
