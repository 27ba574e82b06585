"""SIGKILL at random moments under load."""
import random
import threading

import pytest

from support import wire
from support.traffic import Sender, sent_by, stored

pytestmark = [pytest.mark.threaded, pytest.mark.soak]

IN_FLIGHT = 8


class Persistent(Sender):
    """Forgets a batch once it is acknowledged, and sends the rest again after a reconnect."""

    def __init__(self, daemon, **options):
        super().__init__(daemon, **options)
        self.unacknowledged = {}
        self.highest_acknowledged = self.live = 0

    def forget_through(self, number):
        assert number >= self.highest_acknowledged, "an acknowledged batch is lost"
        self.highest_acknowledged = number
        self.unacknowledged = {n: b for n, b in self.unacknowledged.items() if n > number}

    def resume(self):
        self.connect()
        self.forget_through(self.committed)
        self.send(b"".join(self.unacknowledged.values()))

    def work(self, chance):
        while len(self.unacknowledged) < IN_FLIGHT:
            self.live = chance.randrange(3)
            batch = self.numbered(chance.randrange(1, 4), self.live)
            self.unacknowledged[self.number] = batch
            self.send(batch)
        self.send(wire.message(wire.SYNC))

    def listen(self):
        if not (reply := wire.receive(self.socket)):
            raise ConnectionResetError
        if reply[0] == wire.ACK:
            self.forget_through(wire.read_varints(reply[1])[0])


def test_the_totals_are_exact_after_many_kills(new_daemon, soak):
    chance = random.Random(6)
    daemon = new_daemon("--window", "1s").start()
    senders = [Persistent(daemon, contexts=50 * n, service=f"s{n % 2}") for n in (1, 2, 3)]
    interrupted = 0
    for _ in range(1000 if soak else 20):
        for sender in senders:
            sender.resume()
        killer = threading.Timer(chance.uniform(0, 0.08), daemon.process.kill)
        killer.start()
        with pytest.raises(ConnectionError):
            while True:
                for sender in senders:
                    sender.work(chance)
                for sender in senders:
                    sender.listen()
        killer.join()
        interrupted += any(sender.unacknowledged for sender in senders)
        daemon.kill()
        daemon.start()
    for sender in senders:
        sender.resume()
    daemon.sync()

    assert interrupted
    assert stored(daemon, 0) == stored(daemon, 1) == stored(daemon, 2) == sent_by(*senders)
    total = daemon.query()["total"]
    assert (total["allocs"], total["alloc_bytes"]) == sent_by(*senders)
    assert total["live_bytes"] == sum(each.live * sum(each.numbers) for each in senders)
    assert daemon.sql("PRAGMA integrity_check") == [("ok",)]
