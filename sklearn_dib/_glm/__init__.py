"""Generalised linear models, for the tests, the cards, the intervals and the overlaps."""
