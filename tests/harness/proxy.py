"""What lies between a client and a hosted Redis: a link of limited speed, and a NAT that forgets connections."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, port, bits_per_second=None):
        self.target, self._bits_per_second = port, bits_per_second
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets, self._forgotten = [], set()
        self.connections = self.bytes = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in [self._listener, *self._sockets]:
            _hang_up(each)
            each.close()

    def forget(self):
        """The open connections go silent, and neither end is told."""
        self._forgotten.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self.target))
                self._sockets += [client, server]
                self.connections += 1
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    ends[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)  # A link holds little.
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        free_at = 0
        with suppress(OSError):
            while data := source.recv(64 * 1024):
                if self._bits_per_second:
                    free_at = max(free_at, time.monotonic() - 0.01) + 8 * len(data) / self._bits_per_second
                    time.sleep(max(free_at - time.monotonic(), 0))
                if source not in self._forgotten:
                    self.bytes += len(data)
                    sink.sendall(data)
        if source not in self._forgotten:
            _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
