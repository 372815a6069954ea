"""Tests and effect estimates from regressions on every row, which the network only helps.

``conditional_tests`` runs these steps. Each module states its formula and its source.

1. ``observations`` samples the rows, and knows which of them are independent.
2. ``controls`` chooses what to adjust for from a ``dictionary`` of terms, by double selection.
   ``factors`` finds the columns that need a fixed effect for each value.
3. ``nuisance`` regresses each output on all of those.
4. ``partialled`` takes them out of one feature, and ``imputation`` out of its code.
5. ``scores`` tests what is left, and ``contrasts`` estimates its effects.
6. ``dependence`` widens their variances where neighbouring rows are alike.

``unique`` turns the imputed codes into bits.
"""
