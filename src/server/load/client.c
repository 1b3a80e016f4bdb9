/*
 * client.c: the client's side of COPY FROM STDIN, as a source.
 *
 * The server's own reader is private to it, and cannot say that no message has arrived yet.  Each
 * message is read whole with cancels held off: an error in the middle of one would lose the place
 * in the protocol, which ends the connection.
 */
#include "postgres.h"

#include <poll.h>

#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "server/load/input.h"

#define COPY_DATA 'd'
#define COPY_DONE 'c'
#define COPY_FAIL 'f'
#define FLUSH 'H'
#define SYNC 'S'

/* In place of a message's type. */
#define CONNECTION_LOST EOF
#define NOTHING_YET (-2)

typedef struct client_source
{
    haul_server_source base;
    StringInfo message;
    bool failed;
    int failure; /* the type of the message that ended the COPY */
} client_source;

static bool
linger(void)
{
    struct pollfd request = {.fd = MyProcPort->sock, .events = POLLIN};
    int ready;

    pgstat_report_wait_start(WAIT_EVENT_CLIENT_READ);
    ready = poll(&request, 1, HAUL_LINGER_MILLISECONDS);
    pgstat_report_wait_end();
    return ready > 0;
}

static int
read_type(bool wait)
{
    unsigned char type;
    int result;

    if (wait)
        return pq_getbyte();
    result = pq_getbyte_if_available(&type);
    if (result == 0 && linger())
        result = pq_getbyte_if_available(&type);
    if (result == 0)
        return NOTHING_YET;
    return result == EOF ? CONNECTION_LOST : type;
}

/* Reads a message if it is one that belongs in a COPY, and returns its type. */
static int
read_message(StringInfo message, bool wait)
{
    int type;

    HOLD_CANCEL_INTERRUPTS();
    pq_startmsgread();
    type = read_type(wait);
    if (type == NOTHING_YET)
        pq_endmsgread();
    else if (type == COPY_DATA || type == COPY_DONE || type == COPY_FAIL || type == FLUSH ||
             type == SYNC)
    {
        if (pq_getmessage(message,
                          type == COPY_DATA ? PQ_LARGE_MESSAGE_LIMIT : PQ_SMALL_MESSAGE_LIMIT) != 0)
            type = CONNECTION_LOST;
    }
    RESUME_CANCEL_INTERRUPTS();
    return type;
}

static haul_read_result
client_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    client_source *client = (client_source *) source;
    StringInfo message = client->message;

    while (message->cursor == message->len)
    {
        int type;

        CHECK_FOR_INTERRUPTS();
        type = read_message(message, wait);
        if (type == NOTHING_YET)
            return HAUL_READ_STALLED;
        if (type == COPY_DONE)
            return HAUL_READ_END;

        /* Drivers send these two after any statement, not knowing that it was a COPY. */
        if (type == FLUSH || type == SYNC)
            resetStringInfo(message);
        else if (type != COPY_DATA)
        {
            client->failed = true;
            client->failure = type;
            haul_fail(error, HAUL_ERROR_IO, "the client broke off the COPY");
            return HAUL_READ_FAILED;
        }
    }
    *got = Min(size, (size_t) (message->len - message->cursor));
    pq_copymsgbytes(message, data, (int) *got);
    return HAUL_READ_DATA;
}

/* These are the server's own messages, so that they are translated as its are. */
static void
client_raise(haul_server_source *source)
{
    client_source *client = (client_source *) source;

    if (!client->failed)
        return;
    if (client->failure == CONNECTION_LOST)
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("unexpected EOF on client connection with an open transaction"));
    if (client->failure == COPY_FAIL)
        ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
                errmsg("COPY from stdin failed: %s", pq_getmsgstring(client->message)));
    ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
            errmsg("unexpected message type 0x%02X during COPY from stdin", client->failure));
}

haul_server_source *
haul_client_source(CopyFromState parser)
{
    client_source *client = palloc(sizeof(*client));

    *client = (client_source){.base = {.source = {.read = client_read}, .raise = client_raise},
                              .message = parser->fe_msgbuf};
    return &client->base;
}
