/*
 * socket.c: sets the size of a socket's send buffer.
 */
#include "cli/db/socket.h"

#include <sys/socket.h>

#define LOCAL_SOCKET_BYTES (1 << 20)

void
haul_widen_socket(const PGconn *connection)
{
    int domain = 0;
    socklen_t length = sizeof(domain);
    int bytes = LOCAL_SOCKET_BYTES;

    if (getsockopt(PQsocket(connection), SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 &&
        domain == AF_UNIX)
        (void) setsockopt(PQsocket(connection), SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
}
