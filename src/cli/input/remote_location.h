/*
 * remote_location.h: the storage of http://, https:// and s3:// names.
 */
#ifndef HAUL_INPUT_REMOTE_LOCATION_H
#define HAUL_INPUT_REMOTE_LOCATION_H

#include "cli/input/location.h"

extern const haul_location_routine haul_remote_location_routine;

#endif
