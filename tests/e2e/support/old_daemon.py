"""
Stands in for a daemon of the first release, in front of a present one. It takes out of each
connection what that release skips: the optional messages, and the mark of a batch of totals.
"""
import contextlib
import os
import select
import socket
import struct
import threading

from . import wire


def without_totals_mark(batch):
    at = 0
    for _ in "number", "time":
        at += next(i for i, byte in enumerate(batch[at:], 1) if byte < 0x80)
    return batch[:at] + batch[at:].removeprefix(wire.TOTALS)


class OldDaemon:
    def __init__(self, daemon, runtime_dir):
        self.daemon, self.runtime_dir = daemon, runtime_dir
        runtime_dir.mkdir()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(runtime_dir / "ingest.sock"))
        self.listener.listen()
        self.is_open = True
        self.thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        """Waits until all that was sent has been passed on."""
        self.is_open = False
        self.thread.join()
        self.listener.close()

    def _serve(self):
        while (waiting := select.select([self.listener], [], [], 0.01)[0]) or self.is_open:
            if waiting:
                with self.listener.accept()[0] as near, self.daemon.connect() as far:
                    self._carry(near, far)

    @staticmethod
    def _carry(near, far):
        pending, unclaimed = b"", []
        while True:
            if near not in select.select([near, far], [], [])[0]:
                with contextlib.suppress(OSError):
                    near.sendall(far.recv(4096))
                continue
            try:
                data, descriptors, _, _ = socket.recv_fds(near, 1 << 16, 16)
            except ConnectionResetError:
                break
            if not data:
                break
            pending, unclaimed = pending + data, unclaimed + descriptors
            while len(pending) >= 5 and len(pending) >= (end := 5 + struct.unpack_from(
                    "<I", pending)[0]):
                kind, payload, pending = pending[4], pending[5:end], pending[end:]
                if kind == wire.FILE:
                    socket.send_fds(far, [wire.message(kind, payload)], unclaimed[:1])
                    os.close(unclaimed.pop(0))
                elif kind < wire.TABLE:
                    far.sendall(wire.message(
                        kind, without_totals_mark(payload) if kind == wire.BATCH else payload))
        for descriptor in unclaimed:
            os.close(descriptor)
        far.shutdown(socket.SHUT_WR)
        while far.recv(4096):
            pass
