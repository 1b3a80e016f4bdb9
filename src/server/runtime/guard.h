/*
 * guard.h: makes sure that a statement's threads end with the statement.
 */
#ifndef HAUL_SERVER_RUNTIME_GUARD_H
#define HAUL_SERVER_RUNTIME_GUARD_H

/*
 * Calls run(argument), then clean_up(argument) however that ends: by return, by error, or by the
 * backend's exit, where it comes before the transaction gives up its memory, pins and files.
 * clean_up joins threads and frees what came from malloc, and must not raise.  Calls may nest.
 */
void haul_run_guarded(void (*run)(void *), void (*clean_up)(void *), void *argument);

#endif
