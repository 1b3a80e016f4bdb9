/*
 * dispatch.h: moves one input's rows to the lanes.
 */
#ifndef HAUL_SEND_DISPATCH_H
#define HAUL_SEND_DISPATCH_H

#include "cli/send/send_plan.h"

/*
 * Sends the rows that begin after line `loaded`, and drains the lanes.  file is the input's index
 * in the request.  Returns the number of its last line.
 */
uint64_t haul_pump(haul_feed *feed, size_t file, uint64_t loaded);

#endif
