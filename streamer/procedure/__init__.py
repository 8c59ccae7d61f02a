"""From frames' probabilities to examinations and their grades."""
