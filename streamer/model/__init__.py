"""Bundles, a picture's preparation, the backends, and the default bundle."""
