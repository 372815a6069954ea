"""The package's own warnings."""


class NoSignalWarning(UserWarning):
    """A fit found nothing in ``X`` that predicts held-out targets better than chance."""


class DependentRowsWarning(UserWarning):
    """The rows look like a series or like groups, and the evidence took them as independent."""


class InputDriftWarning(UserWarning):
    """Far more of a column is unseen, missing or out of range than it was in ``fit``."""
