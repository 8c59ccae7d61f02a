"""Figures, calibration, simulated procedures and explanations."""
