/*
 * blackhole.h: the table access method that accepts rows and discards them.
 */
#ifndef HAUL_BLACKHOLE_H
#define HAUL_BLACKHOLE_H

#include "utils/relcache.h"

bool haul_is_blackhole(Relation table);

#endif
