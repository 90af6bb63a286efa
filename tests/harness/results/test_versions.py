import numpy as np

from kshot.results import facts


def test_a_library_that_is_not_installed_under_its_name_is_left_out(monkeypatch):
    monkeypatch.setattr(facts, "_LIBRARIES", ("numpy", "no-such-library"))
    assert facts.versions.__wrapped__() == {"numpy": np.__version__}
