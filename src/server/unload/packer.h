/*
 * packer.h: compresses COPY TO's output, piece by piece, on the statement's helper threads.
 */
#ifndef HAUL_UNLOAD_PACKER_H
#define HAUL_UNLOAD_PACKER_H

#include "server/statement.h"

typedef struct haul_packer haul_packer;

/* Takes compressed bytes, in order, on the main thread. */
typedef void (*haul_packer_sink)(void *self, const char *data, size_t length);

/* The caller sees to it that haul_packer_clean_up() runs, however the statement ends. */
haul_packer *haul_packer_create(haul_statement *statement, haul_packer_sink sink, void *self);

void haul_packer_write(haul_packer *packer, const char *data, size_t length);

/* Hands the rest to the sink.  Even with nothing written, the sink gets a valid stream. */
void haul_packer_finish(haul_packer *packer);
void haul_packer_clean_up(haul_packer *packer);

#endif
