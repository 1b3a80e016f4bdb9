/*
 * labels.h: an enum's labels, found by name or by OID on any thread.
 *
 * The table is one padded block of memory without pointers, so it can be copied as bytes.
 */
#ifndef HAUL_LABELS_H
#define HAUL_LABELS_H

#include "core/base.h"

typedef struct haul_labels haul_labels;

/* One row of pg_enum. */
typedef struct haul_label
{
    const char *name;
    uint32_t oid; /* never 0 */
} haul_label;

/* The bytes that the table for these labels takes. */
size_t haul_labels_size(const haul_label *list, size_t count);

/* Builds the table in `memory`, which has haul_labels_size() bytes, aligned as malloc's are. */
haul_labels *haul_labels_build(void *memory, const haul_label *list, size_t count);

#endif
