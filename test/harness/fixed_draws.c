/*
 * fixed_draws.c: a setting, fixed_draws.seed, that seeds its backend's internal random generator.
 *
 * GiST and SP-GiST break ties with that generator, which setseed() does not reach.  Unseeded, two
 * stock loads of the same rows can give indexes whose sizes differ by a fifth.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static int seed;

static void
assign_seed(int value, void *extra)
{
    if (value != 0)
        pg_prng_seed(&pg_global_prng_state, value);
}

void
_PG_init(void)
{
    DefineCustomIntVariable("fixed_draws.seed", "Seeds the internal generator, unless it is 0.",
                            NULL, &seed, 0, 0, PG_INT32_MAX, PGC_USERSET, 0, NULL, assign_seed,
                            NULL);
}
