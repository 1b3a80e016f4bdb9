/*
 * target.h: one table or partition that gets rows, and its present insert method.
 */
#ifndef HAUL_SERVER_WRITER_TARGET_H
#define HAUL_SERVER_WRITER_TARGET_H

#include "server/heap/store.h"
#include "server/writer/before_insert.h"
#include "server/writer/describe.h"
#include "server/writer/multi_insert.h"

/* What the targets that build pages have in common. */
typedef struct haul_page_targets
{
    haul_store_shared stores;
    haul_indexer *indexer; /* NULL until one of them has an index */
} haul_page_targets;

/* writer.c may read the fields. */
typedef struct haul_target_table
{
    ResultRelInfo *table;
    haul_insert_method method;
    haul_check_steps check_steps; /* this and the next are set by prover.c */
    bool takes_proved_rows;
    const char *refusal;    /* under options.takes_over, why the method is one of the server's */
    List *method_steps;     /* the steps that count after_insert.method_rows */
    List *key_steps;        /* of the foreign keys that the server checks... */
    const char *key_reason; /* ...for this reason */
    haul_slot_buffer buffer;
    haul_after_insert after_insert;

    /* These are set when the target turns to pages, which happens once at most. */
    haul_store *store;
    bool has_contested_keys; /* unique keys that other sessions could take */
    bool holds_rows;         /* kept by writer.c: the store has rows that are not written */
} haul_target_table;

/* The target has no method until haul_target_choose_method() is called. */
haul_target_table *haul_target_create(haul_insert_context *context, ResultRelInfo *table);

/*
 * Chooses the target's method, for the first time or anew.  `against_pages` is the caller's reason,
 * or NULL.  A target that leaves pages must have its rows written and its indexes complete.
 */
void haul_target_choose_method(haul_target_table *target, haul_page_targets *shared,
                               const char *against_pages);

/* Queues a row in the target's store. */
void haul_target_store_row(haul_target_table *target, haul_pending_row row);

/* Releases what the target holds, once all its rows are written. */
void haul_target_end(haul_target_table *target);

#endif
