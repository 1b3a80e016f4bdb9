/*
 * copy_sql.h: the COPY statement that takes a feed's rows.
 */
#ifndef HAUL_COPY_SQL_H
#define HAUL_COPY_SQL_H

#include "cli/send/send_plan.h"

/* For a wire, and without the strands flagged in left_out (if any); from malloc. */
char *haul_copy_sql(const haul_feed *feed, haul_wire wire, const bool *left_out);

#endif
