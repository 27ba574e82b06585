"""A large program's profile, made up with a fixed seed and sent over the wire."""
import random

from support import wire
from support.profiles import Binary, Process, mib

FUNCTIONS, CALLS_IN_EACH, RECORDS_IN_A_BATCH = 20_000, 3, 4000


def binary(release):
    """Each release has the same functions at other addresses."""
    names = [f"_ZN7service9module{i % 200:03}14function_{i:05}Ev" for i in range(FUNCTIONS)]
    return Binary(*(f"added_{i}" for i in range(release)), "main", *names), names


def stacks(names, count):
    """A call tree, 8 to 40 frames deep and 24 on average, that branches at every depth."""
    chance = random.Random(1)
    found = [("main+1",)]
    seen = set(found)
    while len(found) <= count:
        parent, depth = chance.choice(found), chance.randint(8, 40)
        stack = parent[-chance.randint(min(len(parent), depth // 2), min(len(parent), depth - 1)):]
        while len(stack) < depth:
            stack = (f"{chance.choice(names)}+{chance.randint(1, CALLS_IN_EACH)}", *stack)
        if stack not in seen:
            seen.add(stack)
            found.append(stack)
    return found[1:]


class LargeProcess(Process):
    """Sizes have a long tail. With `holds`, every fourth context has live blocks."""

    def __init__(self, daemon, service, contexts, release=1, holds=True, **options):
        program, names = binary(release)
        super().__init__(daemon, program, service, labels={"release": str(release)}, **options)
        chance = random.Random(release)
        records = []
        for index, stack in enumerate(stacks(names, contexts)):
            count, size = int(chance.paretovariate(1.2) * 10), chance.randint(8, 4096)
            live = (2, 2 * size) if holds and index % 4 == 0 else None
            records.append(self.at(stack, allocated=(count, count * size), live=live,
                                   freed=mib(count, size, chance.randint(1, 999))))
        self.batches = [b"".join(records[at:at + RECORDS_IN_A_BATCH])
                        for at in range(0, contexts, RECORDS_IN_A_BATCH)]

    def report_all(self, time_ms=None):
        for batch in self.batches:
            self.report(batch, time_ms=time_ms or wire.now_ms())
        return self
