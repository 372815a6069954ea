"""What a few features tell: alone, in pairs, and as the best subset of each size."""
