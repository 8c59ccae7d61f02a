"""One function for each command of `python -m trainer`."""
