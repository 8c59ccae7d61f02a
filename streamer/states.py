"""A frame's state: readable, or the reason why it gets no grade."""

READABLE = "readable"
REASONS = {
    "no_signal": "no signal",
    "dark": "too dark",
    "glare": "glare",
    "blur": "blurred",
    "red_out": "red-out",
    "frozen": "frozen picture",
    "stool": "stool",
    "dye": "dye",
    "other_light": "unusual light",
    "not_endoscope": "not an endoscope picture",
    "damaged": "damaged data",
    "gap": "no frames",
    "excluded": "left out",
}
# What a network's gate tells apart, in the order of its outputs. Bundles depend on that order.
LEARNED = (READABLE, "blur", "red_out", "stool", "dye", "other_light", "not_endoscope", "no_signal")
# In these, nothing shows that a scope is in a body.
OUTSIDE = frozenset({"no_signal", "dark", "not_endoscope", "gap", "excluded"})
