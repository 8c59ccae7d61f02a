"""The packaged model, against its recipe and against real stills that it was not trained on."""

import numpy as np
import pytest

from streamer.model.bundle import Bundle
from trainer.recipes.schema import Recipe, load_recipe


def test_it_was_trained_by_its_recipe():
    assert Recipe(**Bundle.load().training["recipe"]) == load_recipe("steadied")


@pytest.mark.parametrize("part", ["A", "B"])
def test_another_hospitals_healthy_mucosa_is_read_and_seldom_graded_2_or_3(grader, real_data, part, tmp_path):
    stills = grader.grade_folder(real_data / "cp-child" / part, tmp_path)
    grades = np.array([np.argmax(still.probabilities) for still in stills if still.probabilities])
    assert len(grades) >= 0.9 * len(stills) and (grades >= 2).mean() <= 0.1
