/*
 * uuid.h: makes many random uuids with one call to the server's strong random generator.
 *
 * A call to that generator costs far more than the 16 bytes that gen_random_uuid() asks it for.
 * Nothing can tell when a random uuid was made, so a caller may make them as early as it likes.
 */
#ifndef HAUL_SERVER_DEFAULTS_UUID_H
#define HAUL_SERVER_DEFAULTS_UUID_H

#include "nodes/primnodes.h"
#include "utils/uuid.h"

/* Whether a planned expression is a call of gen_random_uuid() and nothing else. */
bool haul_is_random_uuid(const Expr *expression);

/* Makes `count` uuids of version 4.  The caller has checked the right to call the function. */
void haul_random_uuids(pg_uuid_t *uuids, size_t count);

#endif
