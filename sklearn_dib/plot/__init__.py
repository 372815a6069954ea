"""Figures and a report. Figures need matplotlib, which is imported only when one is drawn."""

from sklearn_dib.plot._confusion import FeatureConfusionDisplay
from sklearn_dib.plot._contributions import ContributionDisplay
from sklearn_dib.plot._effect_summary import EffectSummaryDisplay
from sklearn_dib.plot._effects import EffectDisplay
from sklearn_dib.plot._embedding import EmbeddingDisplay
from sklearn_dib.plot._highlight import HighlightedText
from sklearn_dib.plot._importance import ImportanceDisplay
from sklearn_dib.plot._information_summary import InformationSummaryDisplay
from sklearn_dib.plot._interactions import InteractionDisplay
from sklearn_dib.plot._overlaps import OverlapDisplay
from sklearn_dib.plot._plane import InformationPlaneDisplay
from sklearn_dib.plot._selection import SelectionDisplay
from sklearn_dib.plot._subsets import SubsetPathDisplay

__all__ = [
    "ContributionDisplay",
    "EffectDisplay",
    "EffectSummaryDisplay",
    "EmbeddingDisplay",
    "FeatureConfusionDisplay",
    "HighlightedText",
    "ImportanceDisplay",
    "InformationPlaneDisplay",
    "InformationSummaryDisplay",
    "InteractionDisplay",
    "OverlapDisplay",
    "SelectionDisplay",
    "SubsetPathDisplay",
]
