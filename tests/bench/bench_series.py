"""Ten times the series, beside a tenth of them: storing an hour of their reports, and asking."""
from measuring import best_seconds, seconds, show
from support.daemon import Daemon
from support.profiles import MINUTE, minutes_ago, settle
from support.traffic import Sender, sent_by, totals

FEW, MANY, SERVICES, CONTEXTS, MINUTES = 90, 900, 10, 200, 60
QUESTIONS = [["query"], ["query", "--since", "30m"], ["query", "--group", "service"],
             ["timeline"], ["growth"], ["services"]]


def store(daemon, count):
    start_ms = minutes_ago(MINUTES)
    senders = [Sender(daemon, CONTEXTS, service=f"service{n % SERVICES}", labels={"shard": str(n)},
                      started_ms=start_ms).connect() for n in range(count)]
    for minute in range(MINUTES):
        for sender in senders:
            sender.send(sender.numbered(live=1 + minute % 7, time_ms=start_ms + minute * MINUTE))
    senders[-1].sync()
    settle(daemon)
    assert totals(daemon) == sent_by(*senders)
    return senders


def times_with(directory, count):
    daemon, senders = Daemon(directory / str(count)).start(), []
    try:
        storing = seconds(lambda: senders.extend(store(daemon, count)))
        return {"storing": storing, **best_seconds(
            {" ".join(words): lambda words=words: daemon.ctl(*words) for words in QUESTIONS}, 5)}
    finally:
        daemon.stop()


def main(directory):
    few, many = times_with(directory, FEW), times_with(directory, MANY)
    for case, taken in many.items():
        show(f"{case}: {MANY} series, and to {FEW}", f"{taken:.2f} s, {taken / few[case]:.1f}x",
             "<= 12x", taken <= 12 * few[case])
