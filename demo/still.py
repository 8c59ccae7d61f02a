"""The Still tab."""

import gradio as gr

from streamer import GraderError
from streamer.record.pictures import data_url

from .views import panel, problem, view
from .visits import Offer


def still_tab(offer: Offer, model: gr.Dropdown) -> None:
    def grade(image: str | None, label: str) -> str:
        if not image:
            return ""
        try:
            still = offer.grader(label).grade_still(image)
        except (GraderError, OSError) as error:
            return problem(error)
        return view(
            "still", still=still, pictures=[data_url(p) for p in (still.picture, still.heat_map) if p is not None]
        )

    with gr.Row():
        with gr.Column(scale=1, min_width=330):
            upload = gr.File(label="A picture: JPEG, PNG, BMP, TIFF, WebP or DICOM", height=130, elem_id="still-upload")
        with gr.Column(scale=2):
            result = panel("still")
    gr.on([upload.change, model.change], grade, [upload, model], result, show_progress="hidden")
