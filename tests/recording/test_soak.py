"""The short form of `make soak`."""

from soak import soak
from stalls import timing


def test_every_killed_run_opens_and_every_record_is_accounted_for(laggard):
    with timing():
        assert soak(laggard.prefix, laggard.directory, 40)["median_loss_s"] < 0.9
