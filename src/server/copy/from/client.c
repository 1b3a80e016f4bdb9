/*
 * client.c: the client's side of COPY FROM STDIN, as a source.
 *
 * The server's own reader, CopyGetData(), is static, and always waits for a whole message.  pg_haul
 * has to notice when the client pauses, in order to store the rows that have arrived.  libpq sends
 * multiples of 8 kB, so a client nearly always pauses in the middle of a message.  A message is
 * therefore collected piece by piece, and the load goes on between the pieces.
 *
 * The hazard is that the load fails while a message is half read, which would lose the place in the
 * protocol.  The rest of that message is then read and dropped during the abort.  This happens only
 * once the locks are released, because the client may pause for long.
 */
#include "postgres.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "server/compat/copy.h"
#include "server/copy/from/source.h"

#define COPY_DATA 'd'
#define COPY_DONE 'c'
#define COPY_FAIL 'f'
#define FLUSH 'H'
#define SYNC 'S'

/* In place of a message's type. */
#define CONNECTION_LOST EOF
#define NOTHING_YET (-2)

/* How often a wait for the rest of a message, after an abort, looks for a reason to exit. */
#define ABORT_POLL_MILLISECONDS 100

typedef struct client_source
{
    haul_source base;
    StringInfo message;
    size_t ready; /* so many bytes can be read without waiting, at least */

    /* The CopyData message that is being collected: its length word, and then its body. */
    bool collecting;
    bool abandoned; /* by a COPY that has failed */
    uint32 length_word;
    size_t word_got;
    size_t body_got;

    bool failed;
    int failure; /* the type of the message that ended the COPY */
} client_source;

/*
 * The state is static, because the abort after a failed COPY still needs it.  One is enough: only a
 * top-level statement can read from the client.
 */
static client_source the_client;

/* Waits that long for the client's socket, and says whether it has become readable. */
static bool
await_socket(int milliseconds)
{
    struct pollfd request = {.fd = MyProcPort->sock, .events = POLLIN};
    int ready;

    pgstat_report_wait_start(WAIT_EVENT_CLIENT_READ);
    ready = poll(&request, 1, milliseconds);
    pgstat_report_wait_end();
    return ready > 0;
}

static bool
is_encrypted(void)
{
    return MyProcPort->ssl_in_use || MyProcPort->gss != NULL;
}

/*
 * Returns a lower bound on the bytes that pq_getbytes() can read without waiting.  The socket's own
 * count says nothing about an encrypted stream, of which any share may be framing.
 */
static size_t
count_ready_bytes(void)
{
    size_t buffered = haul_client_bytes_buffered();
    int arrived = 0;

#ifdef USE_OPENSSL
    /* With what TLS has decrypted already, the server's buffer takes many short messages at once.
     */
    if (buffered == 0 && MyProcPort->ssl_in_use)
        return (size_t) SSL_pending(MyProcPort->ssl);
#endif
    if (buffered > 0 || is_encrypted() || ioctl(MyProcPort->sock, FIONREAD, &arrived) != 0)
        return buffered;
    return (size_t) Max(arrived, 0);
}

/*
 * Reads until *got is `size`, and returns 0.  Returns CONNECTION_LOST instead or, unless told to
 * wait, NOTHING_YET.
 */
static int
receive(client_source *client, char *data, size_t size, size_t *got, bool wait)
{
    while (*got < size)
    {
        size_t count = size - *got;
        int result;

        if (!wait && client->ready == 0)
            client->ready = count_ready_bytes();
        if (wait || client->ready > 0)
        {
            count = wait ? count : Min(count, client->ready);
            if (pq_getbytes(data + *got, count) == EOF)
                return CONNECTION_LOST;
            client->ready -= Min(count, client->ready);
            *got += count;
            continue;
        }

        /* Only a read can tell of bytes that the encryption holds, and of a closed connection. */
        result = pq_getbyte_if_available((unsigned char *) data + *got);
        if (result == EOF)
            return CONNECTION_LOST;
        if (result == 0 && !await_socket(HAUL_LINGER_MILLISECONDS))
            return NOTHING_YET;
        *got += (size_t) result;

        /*
         * Reads the rest of the decrypted record.  pq_getbyte_if_available() has left the socket
         * non-blocking, and its next call reports any failure of this read.
         */
        if (result > 0 && count > 1 && is_encrypted())
        {
            ssize_t more = secure_read(MyProcPort, data + *got, count - 1);

            *got += (size_t) Max(more, 0);
        }
    }
    return 0;
}

static size_t
body_length(const client_source *client)
{
    return pg_ntoh32(client->length_word) - sizeof(client->length_word);
}

/* Reads the length word of a CopyData message, and checks it as pq_getmessage() does. */
static int
collect_length(client_source *client, bool wait)
{
    int result = receive(client, (char *) &client->length_word, sizeof(client->length_word),
                         &client->word_got, wait);

    if (result != 0 || body_length(client) <= PQ_LARGE_MESSAGE_LIMIT - sizeof(client->length_word))
        return result;
    ereport(COMMERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("invalid message length"));
    return CONNECTION_LOST;
}

/*
 * Reads more of a CopyData message, and returns COPY_DATA once that is whole.  Until then the
 * buffer's length stays 0.
 */
static int
collect_data(client_source *client, bool wait)
{
    StringInfo message = client->message;
    int result = collect_length(client, wait);

    if (result != 0)
        return result;

    /* Running out of memory here leaves the message to drop_abandoned_message(). */
    pq_endmsgread();
    enlargeStringInfo(message, (int) body_length(client));
    pq_startmsgread();
    result = receive(client, message->data, body_length(client), &client->body_got, wait);
    if (result != 0)
        return result;
    message->len = (int) client->body_got;
    client->collecting = false;
    return COPY_DATA;
}

/* Reads a message's type, and returns it.  CopyDone, CopyFail, Flush and Sync are read whole. */
static int
begin_message(client_source *client, bool wait)
{
    char type;
    size_t got = 0;
    int result = receive(client, &type, 1, &got, wait);

    if (result != 0)
        return result;
    resetStringInfo(client->message);
    client->collecting = type == COPY_DATA;
    client->word_got = client->body_got = 0;
    if (type == COPY_DONE || type == COPY_FAIL || type == FLUSH || type == SYNC)
    {
        client->ready = 0;
        if (pq_getmessage(client->message, PQ_SMALL_MESSAGE_LIMIT) != 0)
            return CONNECTION_LOST;
    }
    return (unsigned char) type;
}

/*
 * Returns the type of the next message, once all of it is in the buffer.  As in CopyGetData(),
 * cancels are held off while reading, and a broken protocol leaves the server in mid-message.
 */
static int
read_message(client_source *client, bool wait)
{
    int type = COPY_DATA;

    HOLD_CANCEL_INTERRUPTS();
    pq_startmsgread();
    if (!client->collecting)
        type = begin_message(client, wait);
    if (type == COPY_DATA)
        type = collect_data(client, wait);
    if (type == COPY_DATA || type == NOTHING_YET)
        pq_endmsgread();
    else
        client->collecting = false;
    RESUME_CANCEL_INTERRUPTS();
    return type;
}

/*
 * A ResourceReleaseCallback, which reads and drops the rest of a message that a failed COPY has
 * left.  An abort holds interrupts off, so this function checks for a termination itself.  After a
 * lost connection it leaves the server in mid-message, which makes the server end the session.
 */
static void
drop_abandoned_message(ResourceReleasePhase phase, bool is_commit, bool is_top, void *unused)
{
    client_source *client = &the_client;
    char dropped[8192];
    int result;

    if (!client->abandoned || phase != RESOURCE_RELEASE_AFTER_LOCKS || proc_exit_inprogress)
        return;
    client->abandoned = false;
    pq_startmsgread();
    do
    {
        size_t got = 0;

        result = collect_length(client, false);
        if (result == 0)
            result =
                receive(client, dropped,
                        Min(sizeof(dropped), body_length(client) - client->body_got), &got, false);
        client->body_got += got;
        if (result == CONNECTION_LOST || !PostmasterIsAlive())
            return;

        /* The server's buffer is empty, so its next read ends the session before it takes a byte.
         */
        if (result == NOTHING_YET && ProcDiePending)
            break;
        if (result == NOTHING_YET)
            (void) await_socket(ABORT_POLL_MILLISECONDS);
    } while (result != 0 || client->body_got < body_length(client));
    pq_endmsgread();
}

void
haul_client_close(void)
{
    the_client.abandoned = the_client.collecting;
}

/* The source's read(): returns bytes of the current message, after reading the next if need be. */
static haul_read_result
client_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    client_source *client = (client_source *) source;
    StringInfo message = client->message;

    while (message->cursor == message->len)
    {
        int type;

        CHECK_FOR_INTERRUPTS();
        type = read_message(client, wait);
        if (type == NOTHING_YET)
            return HAUL_READ_STALLED;
        if (type == COPY_DONE)
            return HAUL_READ_END;

        /* Drivers send Flush and Sync after any statement, not knowing that it was a COPY. */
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

/*
 * Raises the error that CopyGetData() has for the failure, in its words, so that it is translated.
 */
void
haul_client_raise(haul_source *source)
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

haul_source *
haul_client_source(StringInfo message)
{
    /* The session's first COPY from the client registers the callback. */
    if (the_client.base.read == NULL)
        RegisterResourceReleaseCallback(drop_abandoned_message, NULL);
    the_client = (client_source){.base.read = client_read, .message = message};
    return &the_client.base;
}
