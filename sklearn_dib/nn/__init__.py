"""The torch and skorch layer, for features that are not table columns."""

from sklearn_dib._network.bottleneck import DistributedBottleneck
from sklearn_dib._training.callbacks import BetaSchedule, Checkpoints
from sklearn_dib._training.net import SweepNet

__all__ = ["BetaSchedule", "Checkpoints", "DistributedBottleneck", "SweepNet"]

# Pickles name a class by its module, and only this one is sure to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
