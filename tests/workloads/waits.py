"""Waits in each way beside an idle pool, and prints the seconds that each took."""

import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def in_sleep():
    time.sleep(0.3)  # sleep


def in_lock():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=0.3)  # lock


def in_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname(), timeout=0.3) as client:
            try:
                client.recv(1)  # network
            except TimeoutError:
                pass


def in_child():
    subprocess.run(["sleep", "0.3"], capture_output=True)  # child


with ThreadPoolExecutor(8) as pool:
    meeting = threading.Barrier(8)
    list(pool.map(meeting.wait, [None] * 8))
    for wait in (in_sleep, in_lock, in_network, in_child):
        start = time.monotonic()
        wait()
        print(wait.__name__[3:], time.monotonic() - start)
