import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearwise.errors import InputError
from nearwise.features.faces import Eigenfaces, GradientHistograms
from nearwise.features.gradients import shifted_copies

each_transformer = pytest.mark.parametrize("transformer", [Eigenfaces(8), GradientHistograms()], ids=repr)


@pytest.fixture
def faces():
    """Smooth random patterns in the range 0 to 1, one for each person."""
    patterns = ndimage.gaussian_filter(np.random.default_rng(0).random((20, 56, 46)), (0, 3, 3))
    return (patterns - patterns.min()) / np.ptp(patterns)


@parametrize_with_checks([Eigenfaces(), GradientHistograms()])
def test_common_contract(estimator, check):
    check(estimator)


@each_transformer
def test_flat_rows_give_the_features_of_their_images(transformer, faces):
    rows = faces.reshape(len(faces), -1)
    expected = transformer.fit_transform(faces)
    assert_allclose(transformer.transform(rows), expected)
    assert_allclose(clone(transformer).set_params(image_shape=(56, 46)).fit_transform(rows), expected)
    assert len(transformer.get_feature_names_out()) == expected.shape[1]


@each_transformer
@pytest.mark.parametrize("zoom", [(1, 3, 3), (1, 0.5, 0.5), (1, 2, 1)])
def test_another_size_gives_nearly_the_same_features(transformer, faces, zoom):
    expected = transformer.fit_transform(faces)
    resized = transformer.transform(ndimage.zoom(faces, zoom, grid_mode=True, mode="nearest"))
    assert (expected * resized).sum(axis=1).min() > 0.99


@each_transformer
def test_integer_pixels_do_not_wrap_round(transformer, faces):
    pixels = (255 * faces).astype(np.uint8)
    assert_allclose(transformer.fit_transform(pixels), transformer.fit_transform(pixels / 1.0), atol=1e-6)


@each_transformer
def test_blank_images_give_zeros(transformer):
    assert not transformer.fit_transform(np.full((3, 9, 7), 200)).any()


@each_transformer
def test_fitted_state_is_plain(transformer, faces):
    state = vars(transformer.fit(faces))
    for name in state.keys() - transformer.get_params().keys():
        assert name.endswith("_")
        assert np.issubdtype(np.asarray(state[name]).dtype, np.number)


@each_transformer
def test_wrong_shapes_are_refused(transformer):
    with pytest.raises(InputError, match="grey images"):
        transformer.fit(np.ones((2, 8, 8, 3)))
    with pytest.raises(InputError, match="image_shape"):
        clone(transformer).set_params(image_shape=(3, 3)).fit(np.ones((2, 10)))


@pytest.mark.parametrize("n", [30, 2100], ids=["exact", "randomised"])
def test_eigenfaces_match_pca(n):
    rows = np.random.default_rng(0).normal(size=(n, 60)) * 0.7 ** np.arange(60) + 5
    expected = normalize(PCA(6, svd_solver="full").fit_transform(rows))
    assert_allclose(Eigenfaces(6).fit_transform(rows.reshape(n, 10, 6)), expected, atol=1e-6)


def test_eigenfaces_keep_only_the_dimensions_that_the_images_span(faces):
    assert Eigenfaces().fit_transform(faces[[0, 1, 2, 2, 3]]).shape == (5, 3)


@pytest.mark.parametrize(("down", "right", "direction"), [(0, 1, 0), (1, 0, 3), (0, -1, 6), (-1, 0, 9)])
def test_a_ramp_fills_the_bin_of_its_direction(down, right, direction):
    rows, columns = np.mgrid[:48, :48]
    features = GradientHistograms().fit_transform([down * rows + right * columns])
    assert np.square(features.reshape(12, -1)[direction]).sum() == pytest.approx(1, abs=1e-3)


def test_histograms_ignore_brightness_contrast_and_other_images(faces):
    describe = GradientHistograms().fit_transform
    assert_allclose(describe(1000 * faces[17:18] - 300), describe(faces)[17:18], atol=1e-4)


def test_histograms_recognise_a_face_lit_from_the_side(faces):
    describe = GradientHistograms().fit_transform
    similarity = describe(faces * np.linspace(0.2, 1, 46)) @ describe(faces).T
    assert_array_equal(similarity.argmax(axis=1), np.arange(len(faces)))


def test_shifted_copies_name_their_sources(faces):
    copies, source = shifted_copies(faces)
    same, right, left = copies[source == 7]
    assert_array_equal(same, faces[7])
    assert_array_equal(right[:, 2:], faces[7, :, :-2])
    assert_array_equal(left[:, :-2], faces[7, :, 2:])
