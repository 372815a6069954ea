"""Tests and effect estimates from regressions on every row, which the network only helps."""
