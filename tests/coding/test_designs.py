import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearwise import InputError, code_matrix, decode, describe_code
from nearwise.coding.code import Code
from nearwise.coding.coupling import fit_sigmoids, hastie_tibshirani, wu_lin_weng
from nearwise.coding.designs import DESIGNS, distinct_columns


def spelled(code):
    return ["".join("0+-"[entry] for entry in word) for word in code]


def test_published_matrices():
    assert spelled(code_matrix("n_shift", 4)) == ["+---+--+", "-+--++--", "--+--++-", "---+--++"]
    assert spelled(code_matrix("tree", 4)) == ["+-+---", "+--+--", "-+--+-", "-+---+"]
    assert spelled(code_matrix("ordinal", 3)) == ["--", "+-", "++"]
    assert spelled(code_matrix("hadamard", 3)) == ["+++", "-+-", "+--"]
    assert spelled(code_matrix("n_division", 3)) == ["++0--0", "-0++0-", "0--0++"]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "opc": (40, 2, 1), "all_pairs": (780, 390.5, 1), "cc": (780, 76, 2), "n_shift": (80, 4, 2),
        "tree": (78, 2, 20), "n_division": (80, 22.5, 1), "hadamard": (63, 32, 20),
    }.items(),
)  # fmt: skip
def test_forty_classes(name, expected):
    found = describe_code(name, 40)
    assert (found.machines, found.minimum_distance, found.largest_ipc) == expected


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("classes", [2, 3, 4, 7])
def test_every_design_is_usable(name, classes):
    options = {"centroids": np.random.default_rng(0).normal(size=(classes, 3))} if name == "class_tree" else {}
    code = code_matrix(name, classes, **options)
    assert_array_equal(code_matrix(code, classes), code)
    assert classes > 2 or code.shape == (2, 1)


@pytest.mark.parametrize(("name", "count"), [("exhaustive", 15), ("ternary_complete", 90)])
def test_complete_designs_hold_each_split_once(name, count):
    code = code_matrix(name, 5)
    assert code.shape[1] == len(distinct_columns(code.T)[0]) == count


@pytest.mark.parametrize("name", ["dense_random", "sparse_random"])
def test_random_designs(name):
    for seed in range(100):
        code = code_matrix(name, classes := 3 + seed % 8, random_state=seed)
        code_matrix(code, classes)  # rows differ, and each column has both signs
        assert len(distinct_columns(code.T)[0]) == code.shape[1]
    with pytest.raises(InputError, match="too few"):
        code_matrix(name, 10, size=2)


@pytest.mark.parametrize(
    ("code", "classes", "options", "message"),
    [
        ("exhaustive", 40, {}, "549,755,813,887 machines"),
        ("ternary_complete", 20_000, {}, r"about 10\^"),
        ("all_pairs", 5000, {}, "12,497,500 machines"),
        ("pairs", 3, {}, "Unknown code"),
        ("opc", 3, {"n": 2}, "no option"),
        ("n_shift", 3, {"n": 3}, "below the count"),
        ("class_tree", 3, {}, "centroids"),
        ([[1], [-1]], 3, {}, "one row for each"),
        ([[1], [2]], 2, {}, "entries"),
        ([[1, 1], [-1, 1]], 2, {}, "column 1"),
        ([[1], [-1], [1]], 3, {}, "rows 0 and 2"),
        ([[1], [-1], [0]], 3, {}, "row 2 is all 0"),
    ],
)
def test_refusals(code, classes, options, message):
    with pytest.raises(InputError, match=message):
        code_matrix(code, classes, **options)


def test_class_tree_keeps_near_classes_together():
    root = code_matrix("class_tree", 4, centroids=[[0], [10], [1], [11]])[:, 0]
    assert root[0] == root[2] != root[1] == root[3]


@pytest.mark.parametrize(
    ("design", "decoder", "expected"),
    [
        ("tree", "hamming", [-2, -4, -2, -2]),
        ("tree", "margin", [1.1, -2.7, 2.3, 1.1]),
        ("tree", "weighted_margin", [1.9, -1.9, 1.5, 0.3]),
        ("all_pairs", "hinge", [-0.425, -0.3, -1.275]),
        ("all_pairs", "exponential", [-0.430892, -0.317797, -5.297677]),
        ("all_pairs", "logit", [-0.448150, -0.305392, -1.368030]),
        ("all_pairs", "deviance", [-0.400764, -0.330194, -2.452803]),
        ("all_pairs", "quadratic", [-0.3625, -1.36, -4.3025]),
    ],
)
def test_decoders(design, decoder, expected):
    outputs = [-0.8, 0.8, 0.9, -1, -0.1, -0.7] if design == "tree" else [0.2, 0.1, 3]
    assert_allclose(decode(code_matrix(design, len(expected)), outputs, decoder), [expected], atol=1e-6)


def test_relative_distance():
    scores = decode(code_matrix("opc", 3), [0, 0, 0], "relative_distance", [[3, 4, 0], [0, 1, 0], [0, 0, 2]])
    assert_allclose(scores, [[-5, -1, -2]])


def test_coupling():
    code, chances = Code(code_matrix("all_pairs", 3)), np.array([[0.9], [0.4], [0.7]])
    assert_allclose(hastie_tibshirani(code, chances, np.ones(3)).ravel(), [0.481068, 0.241639, 0.277293], atol=1e-6)
    assert_allclose(wu_lin_weng(code, chances).ravel(), [0.457233, 0.202129, 0.340638], atol=1e-6)


def test_sigmoids_are_recovered_and_never_turn_round():
    rng, machine = np.random.default_rng(0), np.arange(40_000) % 2
    output = rng.normal(size=40_000)
    positive = rng.logistic(size=40_000) < np.where(machine, -output, 3 * output - 1)
    assert_allclose(fit_sigmoids(2, machine, output, positive), [[3, -1], [0, 0]], atol=0.1)


@pytest.mark.parametrize(("code", "message"), [([[1, 0.5], [-1, 1]], "entries"), ([[1], [-1]], "1 machines")])
def test_a_code_that_does_not_fit_is_refused(code, message):
    with pytest.raises(InputError, match=message):
        decode(code, [[0.2, 0.3]])
