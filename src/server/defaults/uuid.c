/*
 * uuid.c: makes random uuids in bulk.  Compare gen_random_uuid().
 */
#include "postgres.h"

#include "server/compat/defaults.h"
#include "server/defaults/uuid.h"

/* The bytes of a uuid whose high bits are its version and its variant, in RFC 9562. */
#define VERSION_BYTE 6
#define VARIANT_BYTE 8

bool
haul_is_random_uuid(const Expr *expression)
{
    while (IsA(expression, RelabelType))
        expression = ((const RelabelType *) expression)->arg;
    return IsA(expression, FuncExpr) &&
           haul_is_random_uuid_function(((const FuncExpr *) expression)->funcid);
}

void
haul_random_uuids(pg_uuid_t *uuids, size_t count)
{
    if (!pg_strong_random(uuids, count * sizeof(*uuids)))
        ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
    for (size_t i = 0; i < count; i++)
    {
        unsigned char *bytes = uuids[i].data;

        bytes[VERSION_BYTE] = 4 << 4 | bytes[VERSION_BYTE] % 16;
        bytes[VARIANT_BYTE] = 2 << 6 | bytes[VARIANT_BYTE] % 64;
    }
}
