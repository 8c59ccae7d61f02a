"""Graded stills in the layouts that people have, and their folds."""
