"""Learning to Explain: which features, patches or words matter for one prediction."""
