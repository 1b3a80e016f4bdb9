/*
 * socket.c: exchanges messages with the plug-in, and ends the process with one after a failure.
 */
#include "program.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Sends all the bytes, or exits quietly: if the plug-in has gone there is nobody to tell. */
static void
send_all(const char *data, size_t length)
{
    while (length > 0)
    {
        ssize_t sent = send(PROGRAM_SOCKET, data, length, MSG_NOSIGNAL);

        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            _exit(EXIT_FAILURE);
        data += sent;
        length -= (size_t) sent;
    }
}

static void
receive_all(char *data, size_t length)
{
    while (length > 0)
    {
        ssize_t got = recv(PROGRAM_SOCKET, data, length, MSG_WAITALL);

        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            _exit(EXIT_FAILURE);
        data += got;
        length -= (size_t) got;
    }
}

void
program_send(arrow_message_type type, const void *data, size_t length)
{
    arrow_header header = {type, (uint32_t) length};

    send_all((const char *) &header, sizeof(header));
    send_all(data, length);
}

arrow_message_type
program_receive(arrow_buffer *into)
{
    arrow_header header;

    receive_all((char *) &header, sizeof(header));
    into->length = 0;
    if (arrow_extend(into, header.length) == NULL)
        program_fail("out of memory");
    receive_all(into->data, into->length);
    return (arrow_message_type) header.type;
}

void
program_fail(const char *message)
{
    program_send(MESSAGE_ERROR, message, strlen(message));
    _exit(EXIT_FAILURE);
}

void *
program_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (memory == NULL)
        program_fail("out of memory");
    return memory;
}
