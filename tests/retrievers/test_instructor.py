from kshot import Context, Demo, Query
from kshot.choosing.lending import Loan, Shelf
from kshot.protocol import DEFAULT_ENCODER
from kshot.retrievers.instructor import PREFIX, Instructor

POOL, QUERIES = ["The stock market fell.", "My puppy barks all night.", "Rain"], ["a noisy dog", "share prices dropped"]


def test_both_sides_are_encoded_after_the_instruction():
    shelf, retriever = Shelf(), Instructor(DEFAULT_ENCODER)
    retriever.index([Demo("", text, "") for text in POOL], Context("t", "", 0, Loan(shelf)))
    assert retriever.select([Query("", text) for text in QUERIES], 1) == [[1], [0]]
    from_disk = Shelf().encoder(DEFAULT_ENCODER)
    from_disk.encode(POOL + QUERIES, PREFIX)
    assert "_model" not in vars(from_disk)
