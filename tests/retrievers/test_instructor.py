import pytest

from kshot import Context, Demo, Query
from kshot.plugin import DEFAULT_ENCODER
from kshot.retrievers.instructor import PREFIX, Instructor
from kshot.selection.resources import OpenEncoders, Resources

POOL, QUERIES = ["The stock market fell.", "My puppy barks all night.", "Rain"], ["a noisy dog", "share prices dropped"]


@pytest.mark.slow
def test_both_sides_are_encoded_after_the_instruction():
    opened, retriever = OpenEncoders(), Instructor(DEFAULT_ENCODER)
    retriever.index([Demo("", text, "") for text in POOL], Context("t", "", 0, Resources(opened)))
    assert retriever.select([Query("", text) for text in QUERIES], 1) == [[1], [0]]
    from_disk = OpenEncoders().encoder(DEFAULT_ENCODER)
    from_disk.encode(POOL + QUERIES, PREFIX)
    assert "_model" not in vars(from_disk)
