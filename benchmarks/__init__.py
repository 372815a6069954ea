"""Benchmarks of accuracy, path, time and scale. Run ``python -m benchmarks --help``."""

import os

# Times are for one thread. This must precede the first import of NumPy or torch.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
