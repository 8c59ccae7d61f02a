"""Where the endoscope picture is in a frame, and what plain arithmetic can tell of it."""
