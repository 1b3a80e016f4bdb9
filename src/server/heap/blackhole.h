/*
 * blackhole.h: the table access method that accepts rows and discards them.
 */
#ifndef HAUL_SERVER_HEAP_BLACKHOLE_H
#define HAUL_SERVER_HEAP_BLACKHOLE_H

#include "utils/relcache.h"

bool haul_is_blackhole(Relation table);

#endif
