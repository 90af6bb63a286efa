"""Retrievers and annotators as code of unknown quality: finding it, giving it options, and naming its faults."""
