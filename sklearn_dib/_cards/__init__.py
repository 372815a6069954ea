"""Scorecards: a few lines with whole points, which a fitted bottleneck teaches."""
