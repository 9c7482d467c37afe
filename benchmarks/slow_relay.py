"""The same, with a relay that takes 20 ms a message, and 50 connections."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.rig import Rig
from benchmarks.sending import PROCESSES, through_notify, through_post_office

DELAY = 0.02
CONNECTIONS = 50


def measure(rig: Rig) -> Iterator[Figure]:
    users, ours, theirs = rig.size(20_000), [], []
    for _ in rig.rounds:
        ours.append(through_notify(rig, users, CONNECTIONS // PROCESSES, DELAY).per_second)
        if rig.peers:
            theirs.append(through_post_office(rig, users, CONNECTIONS // PROCESSES, DELAY)[0])
    yield Figure("Notify", ours, "/s")
    yield Figure("django-post-office", theirs, "/s")
    shares = [100 * rate * DELAY / CONNECTIONS for rate in ours]
    yield Figure("Notify's share of the 2,500/s that the relay allows", shares, "%", at_least=70)
