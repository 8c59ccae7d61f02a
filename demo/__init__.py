"""The Gradio app: `python -m demo`. It holds views only; the analysis is the streamer's."""
