import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image

from nearwise.data.pixels import MAX_SIDE, is_image
from nearwise.errors import InputError
from nearwise.features.faces import GradientHistograms
from nearwise.io.formats.images import read_images

FACE = Image.fromarray(np.random.default_rng(0).integers(30, 220, (8, 6), dtype=np.uint8)).resize((48, 64))
PIXELS = np.asarray(FACE) / 255


def write(folder, *names, image=FACE, format="PNG", **options):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name, format, **options)
    return folder / names[0]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["s2/2.png", "s2/10.png", "s10/1.png"], ["s2", "s2", "s10"]),
        (["all/ann/2020/1.png", "all/bob/1.png"], ["ann", "bob"]),
        (["ann/1.png", "ann/2.png"], ["ann", "ann"]),
        (["all/ann_1.png", "all/bob_1.png"], ["ann", "bob"]),
        (["subject01.happy", "subject01.sad.gif", "subject02_sad.png"], ["subject01"] * 2 + ["subject02"]),
        (["alice_01.jpg", "Ann Lee 3.png", "J. Doe (2).PNG"], ["alice", "Ann Lee", "J. Doe"]),
        (["ann1.png", "ann.png", "bob.ray_1.png", "s7-1.png"], ["ann", "ann", "bob.ray", "s7"]),
        (["1.png", "2.png"], None),
        (["IMG_0041.jpg", "IMG_0042.jpg"], None),
        (["ann/1.png", "bob/1.png", "loose.png"], None),
    ],
)
def test_labels_and_order(tmp_path, names, expected):
    write(tmp_path, *names)
    images, labels, found = read_images(tmp_path)
    assert (found, len(images)) == (names, len(names))
    assert (labels if labels is None else labels.tolist()) == expected


def test_one_file(tmp_path):
    images, labels, names = read_images(write(tmp_path, "query.png"))
    assert (images.shape, images.dtype, labels, names) == ((1, 64, 48), np.float32, None, ["query.png"])


@pytest.mark.parametrize(
    "kind",
    [
        "L PPM",
        "L GIF",
        "P PNG",
        "LA PNG",
        "RGBA PNG",
        "RGB BMP",
        "RGB JPEG",
        "CMYK JPEG",
        "RGB WEBP",
        "L TGA",
    ],
)
def test_modes_and_formats_agree(tmp_path, kind):
    mode, format = kind.split()
    path = write(tmp_path, "face.data", image=FACE.convert(mode), format=format, quality=95)
    assert is_image(path)
    assert_allclose(read_images(tmp_path)[0][0], PIXELS, atol=0.03)


@pytest.mark.parametrize(
    ("dtype", "white", "format"),
    [("<u2", 65535, "PNG"), ("<u2", 65535, "PPM"), (">u2", 65535, "TIFF"), ("f4", 1, "TIFF")],
)
def test_deep_pixels_are_not_clipped(tmp_path, dtype, white, format):
    path = write(tmp_path, "face", image=Image.fromarray((PIXELS * white).astype(dtype)), format=format)
    assert_allclose(read_images(path)[0][0], PIXELS, atol=1e-4)


def test_transparent_pixels_are_white(tmp_path):
    assert (read_images(write(tmp_path, "face", image=Image.new("RGBA", (4, 4))))[0] == 1).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied(tmp_path, format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = write(tmp_path, "face", image=FACE.rotate(90, expand=True), format=format, exif=exif, quality=95)
    assert_allclose(read_images(path)[0][0], PIXELS, atol=0.03)


def test_features_do_not_depend_on_the_rest_of_the_folder(tmp_path):
    alone = read_images(write(tmp_path, "1.png"))[0]
    write(tmp_path, "2.jpg", image=FACE.resize((2000, 1500)), format="JPEG")
    write(tmp_path, "3.png", image=FACE.resize((6, 8)))
    mixed = read_images(tmp_path)[0]
    assert mixed.shape == (3, 96, MAX_SIDE)
    describe = GradientHistograms().fit_transform
    assert (describe(mixed[:2]) @ describe(alone)[0]).min() > 0.998


def test_stray_files_are_passed_over(tmp_path):
    write(tmp_path, "ann/1.png", "bob/1.png", "ann/._1.png", "__MACOSX/ann/1.png", ".cache/1.png")
    strays = {
        "README": "Faces",
        "a.csv": "BMI,age\n" * 9,
        "b.txt": "P1 P2 P3",
        "c.pdf": "%PDF",
        "Thumbs.db": "",
    }
    for name, text in strays.items():
        (tmp_path / name).write_text(text)
        assert not is_image(tmp_path / name)
    assert read_images(tmp_path)[2] == ["ann/1.png", "bob/1.png"]


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    write(tmp_path, "faces/ann/1.png", "elsewhere/1.png")
    (tmp_path / "faces/bob").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "faces/ann/loop").symlink_to(tmp_path / "faces")
    assert read_images(tmp_path / "faces")[2] == ["ann/1.png", "bob/1.png"]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "PPM", "TIFF"])
@pytest.mark.parametrize(("name", "length"), [("bob.sad", 500), ("bob.sad", 8), ("bob.png", 0)])
def test_a_cut_off_image_is_named(tmp_path, format, name, length):
    path = write(tmp_path, name, "ann.happy", format=format)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_images(tmp_path)


@pytest.mark.parametrize("side", [9_000, 10_000, 50_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "huge").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(InputError, match="huge has more than 80,000,000 pixels"):
        read_images(tmp_path)


def test_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="no images"):
        read_images(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        read_images(tmp_path / "missing")
    assert not is_image(tmp_path)
