"""20,000 emails from Pending to all recorded, 2 processes, a relay that answers at once."""

from collections.abc import Iterator

from benchmarks.figures import Figure, ratios
from benchmarks.rig import Rig
from benchmarks.sending import through_notify, through_post_office

CONNECTIONS = 50
PEER_THREADS = 5  # Its default. From 1 to 10, its rate is the same.


def measure(rig: Rig) -> Iterator[Figure]:
    users, ours, theirs = rig.size(20_000), [], []
    for _ in rig.rounds:
        ours.append(through_notify(rig, users, CONNECTIONS))
        if rig.peers:
            theirs.append(through_post_office(rig, users, PEER_THREADS))
    rates = [sent.per_second for sent in ours]
    yield Figure("Notify", rates, "/s")
    whole, sending = [both[0] for both in theirs], [both[1] for both in theirs]
    yield Figure("django-post-office", whole, "/s")
    yield Figure("django-post-office, not counting the filling of its queue", sending, "/s")
    yield Figure("Notify against django-post-office", ratios(rates, whole), "x", at_least=4)
    yield Figure("Notify against its sending alone", ratios(rates, sending), "x", at_least=4)
    yield Figure("The sink's own ceiling", [sent.sink_ceiling for sent in ours], "/s")
