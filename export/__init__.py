"""Compile bundles to graphs and engines, and prove that they still agree: `python -m export`."""
