/*
 * socket.c: exchanges messages with the program.
 *
 * No wait here lasts longer than a tenth of a second without a check for a cancel, and no write
 * raises SIGPIPE.
 */
#include "plugin.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define WAIT_MILLISECONDS 100

/*
 * Stops the program, and fails with its exit status.  The socket closes only as the program ends,
 * so that status is final by now.
 */
static bool
fail_ended(arrow_process *self, haul_error *error)
{
    int status = arrow_process_stop(self);

    return self->host->fail(error, HAUL_ERROR_IO, "the %s helper process %s %d",
                            arrow_this_variant.title,
                            WIFSIGNALED(status) ? "was terminated by signal" : "exited with code",
                            WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

bool
arrow_process_bad_message(const arrow_process *self, haul_error *error)
{
    self->host->fail(error, HAUL_ERROR_DATA, "the %s helper process sent a malformed message",
                     arrow_this_variant.title);
    return false;
}

/*
 * Waits briefly for the socket.  Returns the events that have happened, perhaps none.  Returns -1,
 * with the error filled in, after an interrupt or a failure.
 */
static int
poll_socket(const arrow_process *self, short events, haul_stream *stream, haul_error *error)
{
    struct pollfd socket = {self->socket, events, 0};

    if (self->pid == 0 || stream->interrupted(stream))
        self->host->fail(error, HAUL_ERROR_IO, "the %s helper process was interrupted",
                         arrow_this_variant.title);
    else if (poll(&socket, 1, WAIT_MILLISECONDS) >= 0 || errno == EINTR)
        return socket.revents;
    else
        arrow_process_fail(self, "wait for", errno, error);
    return -1;
}

bool
arrow_process_read(arrow_process *self, void *data, size_t length, haul_stream *stream,
                   haul_error *error)
{
    for (size_t done = 0; done < length;)
    {
        ssize_t got;

        if (poll_socket(self, POLLIN, stream, error) < 0)
            return false;
        got = recv(self->socket, (char *) data + done, length - done, MSG_DONTWAIT);
        if (got > 0)
            done += (size_t) got;
        else if (got == 0 || (errno != EAGAIN && errno != EINTR))
            return fail_ended(self, error);
    }
    return true;
}

/*
 * Reads the body of a MESSAGE_ERROR and fails with it.  The text may quote the file, so only its
 * printable ASCII is passed on.
 */
static bool
pass_on_error(arrow_process *self, size_t length, haul_stream *stream, haul_error *error)
{
    char text[200];

    length = haul_min(length, sizeof(text));
    if (!arrow_process_read(self, text, length, stream, error))
        return false;
    while (length > 0 && text[length - 1] == '\n')
        length--;
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            text[i] = text[i] == '\n' ? ' ' : '?';
    return self->host->fail(error, self->writes ? HAUL_ERROR_IO : HAUL_ERROR_DATA,
                            "could not %s %s data: %.*s", self->writes ? "write" : "read",
                            arrow_this_variant.title, (int) length, text);
}

/* Copies the body of a MESSAGE_OUTPUT to the statement's output. */
static bool
pass_on_output(arrow_process *self, size_t length, haul_stream *stream, haul_error *error)
{
    char piece[1 << 16];

    while (length > 0)
    {
        size_t size = haul_min(length, sizeof(piece) - HAUL_PADDING);

        if (!arrow_process_read(self, piece, size, stream, error) ||
            !stream->write(stream, piece, size, error))
            return false;
        length -= size;
    }
    return true;
}

/* Reads a header, and deals with the whole message if it is an error or output. */
static bool
take_message(arrow_process *self, arrow_header *header, haul_stream *stream, haul_error *error)
{
    if (!arrow_process_read(self, header, sizeof(*header), stream, error))
        return false;
    if (header->length > ARROW_MAX_BYTES || (header->type == MESSAGE_OUTPUT && !self->writes))
        return arrow_process_bad_message(self, error);
    if (header->type == MESSAGE_ERROR)
        return pass_on_error(self, header->length, stream, error);
    return header->type != MESSAGE_OUTPUT || pass_on_output(self, header->length, stream, error);
}

/* Reads the body of a MESSAGE_FETCH, and answers with that range of the input. */
static bool
serve_range(arrow_process *self, size_t length, haul_stream *stream, haul_error *error)
{
    arrow_range range;
    arrow_buffer bytes = {0};
    bool good;

    if (self->writes || stream->file != HAUL_BY_RANGES || length != sizeof(range))
        return arrow_process_bad_message(self, error);
    if (!arrow_process_read(self, &range, sizeof(range), stream, error))
        return false;
    if (range.length == 0 || range.length > ARROW_MAX_RANGE || range.offset > stream->size ||
        range.length > stream->size - range.offset)
        return arrow_process_bad_message(self, error);
    if (arrow_extend(&bytes, range.length) == NULL)
        return haul_out_of_memory(self->host, error);
    good = stream->read_at(stream, bytes.data, bytes.length, range.offset, error) &&
           arrow_process_send_message(self, MESSAGE_RANGE, &bytes, stream, error);
    free(bytes.data);
    return good;
}

bool
arrow_process_next_message(arrow_process *self, arrow_header *header, haul_stream *stream,
                           haul_error *error)
{
    while (take_message(self, header, stream, error))
    {
        if (header->type != MESSAGE_OUTPUT && header->type != MESSAGE_FETCH)
            return true;
        if (header->type == MESSAGE_FETCH && !serve_range(self, header->length, stream, error))
            break;
    }
    return false;
}

/*
 * Output is read as it arrives, or both sides could block on a full socket.  The program sends each
 * message whole before it reads again, so waiting for the rest of a message cannot deadlock.
 */
bool
arrow_process_send(arrow_process *self, const void *data, size_t length, haul_stream *stream,
                   haul_error *error)
{
    for (size_t done = 0; done < length;)
    {
        int events = poll_socket(self, POLLIN | POLLOUT, stream, error);
        arrow_header header;
        ssize_t sent;

        if (events < 0)
            return false;
        if (events & (POLLIN | POLLHUP | POLLERR))
        {
            if (!take_message(self, &header, stream, error))
                return false;
            if (header.type != MESSAGE_OUTPUT)
                return arrow_process_bad_message(self, error);
            continue;
        }
        sent = send(self->socket, (const char *) data + done, length - done,
                    MSG_DONTWAIT | MSG_NOSIGNAL);

        /* If the program has just ended, the next round reads why. */
        if (sent < 0 && errno != EAGAIN && errno != EINTR && errno != EPIPE && errno != ECONNRESET)
            return arrow_process_fail(self, "write to", errno, error);
        done += sent > 0 ? (size_t) sent : 0;
    }
    return true;
}

bool
arrow_process_send_message(arrow_process *self, arrow_message_type type, const arrow_buffer *body,
                           haul_stream *stream, haul_error *error)
{
    arrow_header header = {type, (uint32_t) body->length};

    if (body->failed)
        return haul_out_of_memory(self->host, error);
    return arrow_process_send(self, &header, sizeof(header), stream, error) &&
           arrow_process_send(self, body->data, body->length, stream, error);
}
