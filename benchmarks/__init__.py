"""End-to-end benchmarks: `python -m benchmarks`. Run them on an idle machine."""
