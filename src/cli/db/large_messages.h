/*
 * large_messages.h: how the command asks the extension for many rows in each message of COPY TO.
 */
#ifndef HAUL_LARGE_MESSAGES_H
#define HAUL_LARGE_MESSAGES_H

#include "cli/db/connect.h"

/*
 * After this, each CopyData message of the transaction has one or more whole rows.  It does nothing
 * on a server whose library lacks the setting, where SET would be an error.  Like any SELECT, it
 * takes the transaction's snapshot if there is none yet.
 */
static inline void
haul_ask_for_large_messages(PGconn *connection)
{
    if (haul_run(connection, "SELECT WHERE pg_catalog.current_setting('pg_haul.large_messages',"
                             " true) IS NOT NULL") > 0)
        haul_run(connection, "SET LOCAL pg_haul.large_messages = on");
}

#endif
