"""A slow network on loopback: a proxy that delays what passes through it, and limits its rate."""

import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PIECE_BYTES = 16 * 1024
WINDOW_BYTES = 4 * 1024 * 1024  # How far a sender can get ahead, as with TCP on Linux.


def _carry(source: socket.socket, sink: socket.socket, delay: float, rate: float) -> None:
    """One direction. A piece leaves when the line is free, and arrives `delay` seconds later."""
    in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue(WINDOW_BYTES // PIECE_BYTES)

    def receive() -> None:
        line_free = 0.0
        with suppress(OSError):
            while piece := source.recv(PIECE_BYTES):
                line_free = max(line_free, time.monotonic()) + len(piece) / rate
                in_flight.put((line_free + delay, piece))
        in_flight.put((time.monotonic() + delay, b""))

    threading.Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        while (item := in_flight.get())[1]:
            time.sleep(max(item[0] - time.monotonic(), 0))
            sink.sendall(item[1])
        sink.shutdown(socket.SHUT_WR)


def _serve(client: socket.socket, server_path: str, delay: float, rate: float) -> None:
    with client, socket.socket(socket.AF_UNIX) as server:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.connect(server_path)
        answers = threading.Thread(target=_carry, args=(server, client, delay, rate), daemon=True)
        answers.start()
        _carry(client, server, delay, rate)
        answers.join()


@contextmanager
def slow_link(server_path: str, round_trip: float, bits_per_second: float) -> Iterator[int]:
    """Yields a port of 127.0.0.1 that leads to the Unix socket at `server_path`."""
    def accept() -> None:
        with suppress(OSError):
            while True:
                arguments = (listener.accept()[0], server_path, round_trip / 2, bits_per_second / 8)
                threading.Thread(target=_serve, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
