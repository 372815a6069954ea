"""The torch and skorch layer, for features that are not table columns."""

from sklearn_dib.nn._bottleneck import DistributedBottleneck
from sklearn_dib.nn._callbacks import BetaSchedule, Checkpoints
from sklearn_dib.nn._net import SweepNet

__all__ = ["BetaSchedule", "Checkpoints", "DistributedBottleneck", "SweepNet"]
