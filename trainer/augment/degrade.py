"""What video and other hospitals' processors do to a picture: at random for training, fixed for evaluation."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from streamer.pixels import Pixels


def tone(image: Pixels, gains: Sequence[float] = (1, 1, 1), gamma: float = 1.0) -> Pixels:
    levels = (np.arange(256)[:, None, None] / 255) ** gamma * 255 * np.array(gains)
    return cv2.LUT(image, levels.clip(0, 255).round().astype(np.uint8))


def tint(image: Pixels, saturation: float = 1.0, degrees: float = 0.0) -> Pixels:
    to_yiq = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
    cos, sin = saturation * np.cos(np.radians(degrees)), saturation * np.sin(np.radians(degrees))
    return cv2.transform(image, np.linalg.inv(to_yiq) @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ to_yiq)


def defocus(image: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def motion_blur(image: Pixels, pixels: int, degrees: float) -> Pixels:
    kernel = np.zeros((pixels, pixels), np.float32)
    kernel[pixels // 2] = 1
    turned = cv2.warpAffine(kernel, cv2.getRotationMatrix2D((pixels // 2, pixels // 2), degrees, 1), kernel.shape)
    return cv2.filter2D(image, -1, turned / turned.sum())


def zoom_blur(image: Pixels, zoom: float, centre: tuple[float, float] = (0.5, 0.5)) -> Pixels:
    """As a scope gives that is pushed during an exposure. `centre` is in shares of the sides."""
    point = centre[0] * image.shape[1], centre[1] * image.shape[0]
    moves = (cv2.getRotationMatrix2D(point, 0, scale) for scale in np.linspace(1, 1 + zoom, 16))
    views = [cv2.warpAffine(image, move, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT) for move in moves]
    return np.asarray(np.mean(views, 0, np.float32).round(), np.uint8)


def low_resolution(image: Pixels, scale: float) -> Pixels:
    return cv2.resize(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), image.shape[1::-1])


def interlace(image: Pixels, pixels: int) -> Pixels:
    """Two fields of a moving view, blended as shrinking blends them."""
    later = cv2.copyMakeBorder(image, 0, 0, pixels, 0, cv2.BORDER_REPLICATE)[:, :-pixels]
    return cv2.addWeighted(image, 0.5, later, 0.5, 0)


def sharpen(image: Pixels, amount: float, sigma: float = 1.2) -> Pixels:
    return cv2.addWeighted(image, 1 + amount, defocus(image, sigma), -amount, 0)


def enhance(image: Pixels, amount: float, sigma: float) -> Pixels:
    """Raise the local contrast of blood, which darkens green and blue more than red."""
    red, green, _ = cv2.split(image.astype(np.float32) + 8)
    pallor = cv2.log(cv2.divide(green, red))
    gain = cv2.exp(amount * (pallor - cv2.blur(pallor, (round(3 * sigma),) * 2)).clip(-0.4, 0.1))
    return cv2.multiply(image, cv2.merge([np.ones_like(gain), gain, gain]), dtype=cv2.CV_8U)


def noise(image: Pixels, sigma: float, seed: int = 0) -> Pixels:
    grain = np.random.default_rng(seed).standard_normal((*image.shape[:2], 1), np.float32) * sigma
    return (image + grain).clip(0, 255).astype(np.uint8)


def jpeg(image: Pixels, quality: int) -> Pixels:
    _, coded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB))


def h264(image: Pixels, qp: int) -> Pixels:
    import av

    even = np.ascontiguousarray(image[: image.shape[0] & ~1, : image.shape[1] & ~1])
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width, encoder.pix_fmt, encoder.thread_count = *even.shape[:2], "yuv420p", 1
    encoder.options = {"qp": str(qp), "preset": "veryfast"}
    decoder = av.CodecContext.create("h264", "r")
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(even, format="rgb24")), *encoder.encode(None), None]
    return np.asarray(next(frame for packet in packets for frame in decoder.decode(packet)).to_ndarray(format="rgb24"))


def denoise(image: Pixels, rng: np.random.Generator) -> Pixels:
    """As a recorder's noise filter and a low bit rate do: edges stay, and fine vessels go."""
    return cv2.bilateralFilter(image, 7, rng.uniform(10, 40), 3)


def matt(image: Pixels) -> Pixels:
    """Without small glints, whose number depends on the scope as much as on the mucosa."""
    around = cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    glints = cv2.dilate((cv2.subtract(image[..., 2], around[..., 2]) > 35).view(np.uint8), np.ones((3, 3), np.uint8))
    cover = cv2.blur(glints.astype(np.float32), (3, 3))
    return cv2.blendLinear(
        cv2.blur(cv2.medianBlur(cv2.copyTo(around, glints, image.copy()), 5), (3, 3)), image, cover, 1 - cover
    )


def fade_vessels(image: Pixels, sigma: float) -> Pixels:
    """Vessels darken green and blue, and hardly show in red. So the colours are smoothed, and red keeps the shape."""
    light = cv2.merge([cv2.medianBlur(np.ascontiguousarray(image[..., 0]), 3).astype(np.float32) + 8] * 3)
    colours = cv2.GaussianBlur(image.astype(np.float32) + 8, (0, 0), sigma) / cv2.GaussianBlur(light, (0, 0), sigma)
    faded = (colours * light - 8).clip(0, 255).astype(np.uint8)
    return cv2.copyTo(image, (cv2.subtract(image[..., 2], faded[..., 2]) > 30).view(np.uint8), faded)  # glints stay


def random_colour(image: Pixels, rng: np.random.Generator) -> Pixels:
    image = tint(image, float(np.exp(rng.uniform(-0.75, 0.25))), rng.uniform(-18, 18))
    gains = np.exp(rng.uniform(-0.45, 0.15) + rng.uniform(-0.12, 0.12, 3))
    return tone(image, gains.tolist(), float(np.exp(rng.uniform(-0.5, 0.35))))


def random_video(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Optics, then the processor, then the recorder."""
    softenings = (
        partial(defocus, sigma=rng.uniform(0.4, 1.3)),
        partial(motion_blur, pixels=int(rng.choice([3, 5, 7])), degrees=rng.uniform(0, 180)),
        partial(low_resolution, scale=rng.uniform(0.35, 0.8)),
        partial(interlace, pixels=int(rng.integers(1, 4))),
    )
    if rng.random() < 0.7:
        image = softenings[rng.integers(len(softenings))](image)
    if rng.random() < 0.3:
        image = noise(image, rng.uniform(1, 5), int(rng.integers(2**31)))
    if rng.random() < 0.25:
        image = sharpen(image, rng.uniform(0.3, 1.6), rng.uniform(0.8, 2.5))
    if rng.random() < 0.2 and not len(image) % 2:
        return h264(image, int(rng.integers(20, 33)))
    return jpeg(image, int(rng.integers(30, 92))) if rng.random() < 0.6 else image


# Applied to the 256-pixel picture. Changing an entry makes old and new figures incomparable.
SHIFTS: dict[str, Callable[[Pixels], Pixels]] = {
    "motion blur": partial(motion_blur, pixels=7, degrees=30),
    "H.264": partial(h264, qp=32),
    "low resolution": partial(low_resolution, scale=0.45),
    "interlacing": partial(interlace, pixels=3),
    "white balance": partial(tone, gains=(0.88, 1.0, 1.25)),
    "gamma": partial(tone, gamma=0.65),
    "sharpening": partial(sharpen, amount=1.5),
    "soft, pale video": lambda image: h264(tint(defocus(image, 1.0), 0.7, 10), 28),
}
