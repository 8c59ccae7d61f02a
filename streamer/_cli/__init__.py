"""`python -m streamer`."""
