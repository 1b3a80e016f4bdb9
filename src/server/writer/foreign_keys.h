/*
 * foreign_keys.h: decides who checks a load's foreign keys: ../foreign_key in bulk, or the server.
 *
 * The server's events fire in the order in which they were queued, and the checker queues its own
 * only at the end.  So the decision is the same for all of a statement's tables.  A partition that
 * is met in mid-load can reverse it, and the checker then gives up.
 */
#ifndef HAUL_SERVER_WRITER_FOREIGN_KEYS_H
#define HAUL_SERVER_WRITER_FOREIGN_KEYS_H

#include "server/writer/target.h"

/* One statement's decision.  It starts zeroed. */
typedef struct haul_key_checks
{
    haul_fk_checker *checker; /* NULL unless it holds keys */
    const char *against_bulk; /* NULL at first, and stays once it is set */
} haul_key_checks;

/*
 * Decides for a new target, or anew for one whose load has turned out large, before the target
 * chooses its insert method.  `targets` are all the others, and may include this one.
 */
void haul_choose_key_checks(haul_key_checks *checks, const List *targets,
                            haul_target_table *target);

/* See haul_writer_check_foreign_keys(). */
void haul_finish_key_checks(haul_key_checks *checks, const List *targets);

/* Queues the server's events for all rows whose keys are still unchecked. */
void haul_abandon_key_checks(haul_key_checks *checks, const List *targets, const char *reason);

#endif
