/*
 * shared.h: pieces of shared memory, which exist only when pg_haul is in shared_preload_libraries.
 */
#ifndef HAUL_SHARED_H
#define HAUL_SHARED_H

typedef struct haul_shared_piece
{
    const char *name;
    Size size;
    void (*initialize)(void *address); /* at each start of the server, and after each crash */

    void *address; /* stays NULL unless preloaded */
    struct haul_shared_piece *next;
} haul_shared_piece;

/* For _PG_init.  The piece must be static. */
void haul_shared_request(haul_shared_piece *piece);

#endif
