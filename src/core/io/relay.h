/*
 * relay.h: runs a source that filters another, such as a decompressor, on a thread of its own.
 */
#ifndef HAUL_RELAY_H
#define HAUL_RELAY_H

#include "core/io/source.h"

/*
 * Returns a source of what filter gives, which closes filter when it is closed.  *beneath is the
 * filter's pointer to its own input.  Unless that is any_thread, the pointer is redirected, and the
 * input is read only by those who read the result.  Returns NULL, with nothing changed, when there
 * is no memory or no thread to be had.
 */
haul_source *haul_relay_start(haul_source *filter, haul_source **beneath);

#endif
