"""A still in a DICOM file gives what the same picture gives in any other."""

import io

import numpy as np
import pydicom
import pytest
from helpers import rows_in
from media import write_dicom, write_video
from PIL import Image
from pydicom import uid

from streamer import GraderError, sample
from streamer.model.bundle import Bundle
from streamer.sources.stills import read_still
from trainer.__main__ import main
from trainer.data.layouts import load_data

PICTURE = sample.picture(3, 1.0, 256)[:220]
COLOUR = {"SamplesPerPixel": 3, "BitsAllocated": 8, "BitsStored": 8, "HighBit": 7, "PixelRepresentation": 0}


def write_jpeg(path, picture=PICTURE, **fields):
    Image.fromarray(picture).save(coded := io.BytesIO(), "JPEG", quality=95, subsampling="4:2:2")
    shape = {"Rows": picture.shape[0], "Columns": picture.shape[1], "PlanarConfiguration": 0}
    fields = COLOUR | shape | {"PhotometricInterpretation": "YBR_FULL_422"} | fields
    return write_dicom(path, coded.getvalue(), syntax=uid.JPEGBaseline8Bit, **fields)


def write_plain(path, pixels=PICTURE, colours="RGB", syntax=uid.ExplicitVRLittleEndian, planes=False):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PatientName = uid.VLEndoscopicImageStorage, "Secret^Name"
    dataset.set_pixel_data(pixels, colours, 8)
    if planes:
        dataset.PlanarConfiguration, dataset.PixelData = 1, pixels.transpose(2, 0, 1).tobytes()
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


def test_every_usual_encoding_gets_the_pictures_own_grade(grader, tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "same.png")
    write_jpeg(tmp_path / "jpeg.DCM")
    write_plain(tmp_path / "IM000001")
    write_plain(tmp_path / "planes.dcm", planes=True, syntax=uid.ImplicitVRLittleEndian)
    write_plain(tmp_path / "rle.dicom", syntax=uid.RLELossless)
    write_plain(tmp_path / "ybr.dcm", np.array(Image.fromarray(PICTURE).convert("YCbCr")), "YBR_FULL")
    write_dicom(tmp_path / "video.dcm", b"video!", Rows=220)
    letter = pydicom.Dataset()
    letter.SOPClassUID, letter.SOPInstanceUID = uid.EncapsulatedPDFStorage, uid.generate_uid()
    letter.save_as(tmp_path / "letter.dcm", implicit_vr=True, little_endian=True, enforce_file_format=True)
    (tmp_path / "README").write_text("no picture")
    stills = grader.grade_folder(tmp_path, tmp_path / "out")
    assert len(stills) == len(rows_in(tmp_path / "out", "images.csv")) == 6
    for still in stills:
        assert np.abs(read_still(still.path) - PICTURE.astype(int)).mean() < 2.5
        assert still.grade == grader.grade_still(still.path).grade == 3


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: write_plain(path, PICTURE[..., 0].copy(), "MONOCHROME2"), "no colour picture"),
        (lambda path: write_jpeg(path, Rows=60000, Columns=60000), "above the limit of 8K"),
        (lambda path: write_jpeg(path, Rows=200), "unreadable DICOM picture"),
        (lambda path: path.write_bytes(write_plain(path).read_bytes()[:90000]), "unreadable DICOM picture"),
        (lambda path: path.write_bytes(write_jpeg(path).read_bytes()[:9000]), "unreadable DICOM picture"),
        (lambda path: path.write_bytes(write_plain(path).read_bytes()[:140]), "unreadable DICOM picture"),
        (lambda path: path.write_bytes(write_plain(path).read_bytes()[:400]), "unreadable DICOM picture"),
        (lambda path: path.write_bytes(bytes(512) + write_plain(path).read_bytes()[512:]), "nor a DICOM still"),
        (lambda path: path.touch(), "nor a DICOM still"),
    ],
)
def test_an_unusable_one_gets_a_row_and_a_cause(grader, tmp_path, write, cause):
    write(tmp_path / "a.dcm")
    assert [still.state for still in grader.grade_folder(tmp_path, tmp_path / "out")] == ["damaged"]
    with pytest.raises(GraderError, match=rf"a\.dcm: .*{cause}"):
        grader.grade_still(tmp_path / "a.dcm")


@pytest.mark.parametrize("write", [write_jpeg, write_plain])
def test_a_damaged_header_gives_a_picture_or_a_clear_refusal(tmp_path, write):
    rng, whole, refused = np.random.default_rng(0), write(path := tmp_path / "a.dcm").read_bytes(), 0
    for _ in range(150):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(132, 600, 3)] = rng.integers(256, size=3)
        path.write_bytes(content)
        try:
            picture = read_still(path)
            assert picture.dtype == np.uint8 and picture.shape[2] == 3
        except GraderError as error:
            assert "Secret" not in str(error)
            refused += 1
    assert 0 < refused < 150


def test_adapting_takes_an_archives_stills_beside_its_videos(tmp_path):
    for index in range(12):
        (folder := tmp_path / "site" / str(index % 4) / f"patient {index}").mkdir(parents=True)
        write_jpeg(folder / "IM000001", sample.picture(index % 4, 1.1 * index, 256))
    clip = write_video(tmp_path / "clip.mp4", list(sample.frames(((4, 3),), 2)), 2)
    write_dicom(folder / "IM000002", clip.read_bytes())
    assert len(load_data(tmp_path / "site").stills) == 12
    assert main(["adapt", "--data", str(tmp_path / "site"), "--out", str(tmp_path / "bundle")]) == 0
    after = Bundle.load(tmp_path / "bundle").figures["after"]
    assert (after["stills"]["count"], after["videos"]["count"]) == (12, 1)
