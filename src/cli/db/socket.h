/*
 * socket.h: the socket of a connection that is sent many rows.
 */
#ifndef HAUL_DB_SOCKET_H
#define HAUL_DB_SOCKET_H

#include <libpq-fe.h>

/*
 * Asks for a larger send buffer, if the socket is a Unix-domain one.  The usual buffer is so small
 * that the client and the server keep waiting for each other.  TCP sizes its own buffers.
 */
void haul_widen_socket(const PGconn *connection);

#endif
