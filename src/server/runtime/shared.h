/*
 * shared.h: areas of shared memory, which exist only when pg_haul is in shared_preload_libraries.
 */
#ifndef HAUL_SERVER_RUNTIME_SHARED_H
#define HAUL_SERVER_RUNTIME_SHARED_H

typedef struct haul_shared_area
{
    const char *name;
    Size size;
    void (*initialize)(void *address); /* at each start of the server, and after each crash */

    void *address; /* stays NULL unless preloaded */
    struct haul_shared_area *next;
} haul_shared_area;

/* For _PG_init.  The area must be static. */
void haul_shared_request(haul_shared_area *area);

#endif
