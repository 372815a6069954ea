"""A class for each kind of target: its outputs, link, loss, error and score."""
