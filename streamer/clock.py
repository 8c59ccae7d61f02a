"""Times as people read and write them."""


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def seconds_of(text: str) -> float:
    """From "95", "1:35" or "0:01:35,5". Raises ValueError for anything else."""
    parts = [float(part) for part in text.replace(",", ".").split(":")]
    if len(parts) > 3 or not all(0 <= part < (60 if place else 1e9) for place, part in enumerate(parts)):
        raise ValueError(text)
    return sum(part * 60**power for power, part in enumerate(reversed(parts)))
