"""The checkpoints of a sweep, and what is read from them."""
