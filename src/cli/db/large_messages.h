/*
 * large_messages.h: how the command asks the extension for many rows in each message of COPY TO.
 */
#ifndef HAUL_LARGE_MESSAGES_H
#define HAUL_LARGE_MESSAGES_H

/*
 * A statement after which each CopyData message of this transaction has one or more whole rows.  It
 * does nothing on a server whose library lacks the setting, where SET would be an error.  Like any
 * SELECT, it takes the transaction's snapshot if there is none yet.
 */
#define HAUL_LARGE_MESSAGES_SQL                                                                    \
    "SELECT pg_catalog.set_config('pg_haul.large_messages', 'on', true)"                           \
    " WHERE pg_catalog.current_setting('pg_haul.large_messages', true) IS NOT NULL"

#endif
