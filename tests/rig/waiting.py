"""Waiting for other processes without fixed sleeps."""

import itertools
import os
import socket
import time

# Below the range that the kernel gives to clients, so a stopped server's port stays free.
_ports = itertools.count(os.getpid() * 211)


def wait_for(condition, seconds=60, what=None):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what or condition}")
        time.sleep(0.02)
    return result


def free_port():
    while True:
        port = 12000 + next(_ports) % 20000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
