"""The random views that a network trains on."""
