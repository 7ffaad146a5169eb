"""Watches the sockets that lead to the proxy, and lets a blocking one time out at once on a withheld reply."""

from __future__ import annotations

import errno
import selectors
import socket
from _thread import get_ident
from weakref import ref

from . import clock, proxy, stacks

POLL_SECONDS = 0.005
# Before Python 3.10, this is not the built-in TimeoutError.
TIMEOUT = socket.timeout

# By local port: the sockets that are about to send a request, and those that await a reply.
opened: dict[int, ref[socket.socket]] = {}
awaiting: dict[int, ref[socket.socket]] = {}
replies = 0


class SendingTest:
    """The last test that sent a request from this process."""

    def __init__(self, name: str | None) -> None:
        self.name = name
        self.faults_before = proxy.count_faults()
        self.threads: set[int] = set()


test = SendingTest(None)


def port_of(connection: socket.socket | None) -> int | None:
    """The local port of an open connection to the proxy."""
    try:
        if connection and connection.family == socket.AF_INET and connection.getpeername()[1] in proxy.PORTS:
            return int(connection.getsockname()[1])
    except OSError:
        pass
    return None


def are_quiet() -> bool:
    """Whether the clock can move without timing out a request that is going to be answered."""
    busy = {**opened, **awaiting}
    return all(port_of(connection()) is None or proxy.is_withheld(port) for port, connection in busy.items())


def time_out_if_withheld(connection: socket.socket, port: int) -> None:
    timeout = connection.gettimeout()
    # An event loop's sockets never wait.
    if timeout == 0:
        return
    deadline = clock.now() + (timeout or float("inf"))
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        while not selector.select(POLL_SECONDS):
            if proxy.is_withheld(port) or clock.now() > deadline:
                # A client that has set no timeout can never see one. It waits until the connection is dropped.
                if timeout is None:
                    raise ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")
                if are_quiet():
                    clock.skip_to(deadline)
                raise TIMEOUT("timed out")


def announce(connection: socket.socket, port: int) -> None:
    global test
    if test.name != stacks.running_test():
        test = SendingTest(stacks.running_test())
    test.threads.add(get_ident())
    awaiting[port] = ref(connection)
    opened.pop(port, None)
    proxy.tell(port=port, leadMs=clock.lead * 1000, testCall=stacks.call_from_test())


def watch_sending(method: str) -> None:
    send = getattr(socket.socket, method)

    def watched(connection: socket.socket, *args: object) -> object:
        port = port_of(connection)
        if port and not (port in awaiting and awaiting[port]() is connection):
            announce(connection, port)
        return send(connection, *args)

    setattr(socket.socket, method, watched)


def watch_receiving(method: str) -> None:
    receive = getattr(socket.socket, method)

    def watched(connection: socket.socket, *args: object, **options: object) -> object:
        global replies
        port = port_of(connection)
        if port and proxy.FAULT == "timeout":
            time_out_if_withheld(connection, port)
        received = receive(connection, *args, **options)
        if port:
            replies += 1
            awaiting.pop(port, None)
        return received

    setattr(socket.socket, method, watched)


def install() -> None:
    for method in {"send", "sendall", "sendmsg"}.intersection(dir(socket.socket)):
        watch_sending(method)
    for method in ("recv", "recv_into"):
        watch_receiving(method)
