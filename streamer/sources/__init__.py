"""From a file, a device or a stream to timed, upright pictures."""
