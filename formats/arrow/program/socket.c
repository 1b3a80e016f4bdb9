/*
 * socket.c: exchanges messages with the plug-in, and ends the process with a MESSAGE_ERROR after a
 * failure.
 */
#include "program.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define OUTPUT_BYTES ((size_t) 1 << 20)

/*
 * Sends or receives all the bytes, or exits quietly: if the plug-in has gone there is nobody to
 * tell.
 */
static void
transfer(bool sends, char *data, size_t length)
{
    while (length > 0)
    {
        ssize_t done = sends ? send(PROGRAM_SOCKET, data, length, MSG_NOSIGNAL)
                             : recv(PROGRAM_SOCKET, data, length, MSG_WAITALL);

        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            _exit(EXIT_FAILURE);
        data += done;
        length -= (size_t) done;
    }
}

void
program_send(arrow_message_type type, const void *data, size_t length)
{
    arrow_header header = {type, (uint32_t) length};

    transfer(/* sends = */ true, (char *) &header, sizeof(header));
    transfer(/* sends = */ true, (char *) data, length);
}

void
program_output(const char *data, size_t length)
{
    for (size_t done = 0; done < length; done += OUTPUT_BYTES)
        program_send(MESSAGE_OUTPUT, data + done, haul_min(length - done, OUTPUT_BYTES));
}

void
program_fetch(char *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length; done += ARROW_MAX_RANGE)
    {
        arrow_range range = {offset + done, haul_min(length - done, ARROW_MAX_RANGE)};
        arrow_header header;

        program_send(MESSAGE_FETCH, &range, sizeof(range));
        transfer(/* sends = */ false, (char *) &header, sizeof(header));
        if (header.type != MESSAGE_RANGE || header.length != range.length)
            program_fail("the plug-in did not send the range that was asked for");
        transfer(/* sends = */ false, data + done, range.length);
    }
}

arrow_message_type
program_receive(arrow_buffer *into)
{
    arrow_header header;

    transfer(/* sends = */ false, (char *) &header, sizeof(header));
    into->length = 0;
    if (arrow_extend(into, header.length) == NULL)
        program_fail("out of memory");
    transfer(/* sends = */ false, into->data, into->length);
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
