"""Signs of blood in a picture that hold under any white balance, where mucosa's own colour doesn't."""

import cv2
import numpy as np

LIT = 40
_LOG = np.log(np.arange(256, dtype=np.float32) + 10)
_IN_STEP = 0.75  # the least correlation of green and blue, as shares of red
_STEEPEST = 2.5  # how many times as much blue may change
_LEAST_PIXELS = 200
_MUCOSA = 0.8  # its blue, as a share of its green
_CASTS = (0.4, 1.3)  # that share under the warmest and the coolest light that is undone


def shows_colour(red: np.ndarray) -> np.ndarray:
    """Which pixels are neither dark nor burnt out."""
    return (red > LIT) & (red < 250)


def contrast(channel: np.ndarray) -> np.ndarray:
    """Fine detail, whatever the channel's gain."""
    log = cv2.LUT(channel, _LOG)
    return cv2.GaussianBlur(log, (0, 0), 0.8) - cv2.GaussianBlur(log, (0, 0), 2)


def bloodless_share(red: np.ndarray, green: np.ndarray, where: np.ndarray) -> float:
    """Blood absorbs green light, so mucosa has more `contrast` in green than in red, nearly everywhere."""
    if not len(where):
        return 0.0
    shared, in_green = (cv2.blur(each * green, (9, 9)).take(where) for each in (red, green))
    return float(((shared >= 0.85 * in_green) | (in_green < 2e-5)).mean())


def squareness(detail: np.ndarray, where: np.ndarray) -> float:
    """1 where all its slopes are parallel or perpendicular, as no vessels or folds are."""
    slopes = cv2.Scharr(detail, -1, 1, 0).take(where) + 1j * cv2.Scharr(detail, -1, 0, 1).take(where)
    steepness = np.abs(slopes) + 1e-6
    return float(abs((slopes**4 / steepness**3).sum()) / steepness.sum())


def light_gains(picture: np.ndarray, where: np.ndarray, gains: tuple[float, float]) -> tuple[float, float]:
    """For green and blue: what undoes a warm or a cool light that `gains` leave, if blood is the only pigment.

    Blood darkens green and blue together, so across a bare wall the two rise and fall in step. Stool darkens blue
    far more than green.
    """
    pixels = cv2.blur(picture, (3, 3)).reshape(-1, 3)[where].astype(np.float32)
    red, green, blue = pixels[shows_colour(pixels[:, 0])].T
    if len(red) < _LEAST_PIXELS:
        return 1.0, 1.0
    shares = [each / red * (red.sum() / max(each.sum(), 1)) for each in (green, blue)]  # each with a mean of 1
    (in_green, shared), (_, in_blue) = np.cov(shares, aweights=red)
    if not _IN_STEP * np.sqrt(in_green * in_blue) < shared < _STEEPEST * in_green:
        return 1.0, 1.0
    blueness = float(np.clip(np.median(gains[1] * blue / (gains[0] * green + 1)), *_CASTS))
    # A cool light raises green too. So does narrow-band light, which must not be undone, but that is less blue.
    for_green = 1 / max(blueness, 1)
    return for_green, for_green * _MUCOSA / blueness
