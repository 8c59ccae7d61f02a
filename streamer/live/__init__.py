"""Live sources: one or several rooms on one backend."""
