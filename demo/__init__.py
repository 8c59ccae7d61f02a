"""The browser app: `python -m demo`. It uses only the streamer's public API, and a page is only a view of it."""
