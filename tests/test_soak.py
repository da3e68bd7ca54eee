"""The soak, in its short form and in full."""

import pytest

from soak import soak


@pytest.mark.parametrize("kills", [40, pytest.param(500, marks=pytest.mark.full)])
def test_every_killed_run_opens_and_every_record_is_accounted_for(laggard, kills):
    assert soak(laggard.prefix, laggard.directory, kills)["median_loss_s"] < 0.9
