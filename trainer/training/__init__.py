"""The training loop, and a run of it over folds."""
