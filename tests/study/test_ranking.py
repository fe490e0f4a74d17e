import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from nearwise.errors import InputError
from nearwise.study.ranking import rank, rank_folds, rank_rows

RANKERS = {
    "holm": rank,
    "wilcoxon": lambda table, **options: rank(table, test="wilcoxon", **options),
    "folds": lambda table, **options: rank_folds(table, 0.25, **options),
    "rows": rank_rows,
}
every_ranker = pytest.mark.parametrize("ranker", RANKERS.values(), ids=RANKERS)


def scores(n=12):
    noise = np.random.default_rng(n).normal(0, 0.02, (n, 4))
    return pd.DataFrame(noise + np.array([0.8, 0.79, 0.77, 0.7]), columns=list("wxyz"))


def assert_pairs_match(ranking, oracle):
    expected = [oracle(a, b) for a, b in zip(ranking.holm.a, ranking.holm.b, strict=True)]
    assert list(ranking.holm.columns) == ["a", "b", "pvalue", "adjusted"]
    np.testing.assert_allclose(ranking.holm.pvalue, expected)
    np.testing.assert_allclose(ranking.holm.adjusted, multipletests(expected, method="holm")[1])


@pytest.mark.parametrize("decimals", [2, 8])
def test_omnibus_tests_agree_with_scipy(decimals):
    table = scores().round(decimals)
    ranking = rank(table)
    chi2, pvalue = stats.friedmanchisquare(*table.to_numpy().T)
    f = 11 * chi2 / (12 * 3 - chi2)
    assert ranking.friedman == pytest.approx((chi2, pvalue), rel=1e-9, abs=0)
    assert ranking.iman_davenport == pytest.approx((f, stats.f.sf(f, 3, 33)), rel=1e-9, abs=0)
    assert ranking.mean_ranks.is_monotonic_increasing


@pytest.mark.parametrize(("control", "n_pairs"), [(None, 6), ("y", 3)])
def test_holm_agrees_with_statsmodels(control, n_pairs):
    ranking = rank(scores(), control=control)
    means = scores().rank(axis=1, ascending=False).mean()
    assert len(ranking.holm) == n_pairs
    assert_pairs_match(ranking, lambda a, b: 2 * stats.norm.sf((means[b] - means[a]) / np.sqrt(20 / 72)))


@pytest.mark.parametrize(("n", "steps"), [(6, 100), (21, 100), (21, 1e9), (60, 1e9)])
def test_wilcoxon_agrees_with_scipy_on_exact_differences(n, steps):
    whole = (scores(n) * steps).round()
    ranking = rank(whole / steps, test="wilcoxon")
    assert_pairs_match(ranking, lambda a, b: stats.wilcoxon(whole[a], whole[b]).pvalue)


@pytest.mark.parametrize("share", [0, 0.25])
def test_folds_get_a_widened_paired_t_test(share):
    table = scores(10)

    def oracle(a, b):
        return 2 * stats.t.sf(stats.ttest_rel(table[a], table[b]).statistic / np.sqrt(1 + 10 * share), 9)

    ranking = rank_folds(table, share)
    assert_pairs_match(ranking, oracle)
    assert ranking.friedman is ranking.iman_davenport is None


def test_rows_agree_with_statsmodels():
    correct = scores(200) > 0.77
    correct["z"] = ~correct["y"]
    assert_pairs_match(rank_rows(correct), lambda a, b: mcnemar(pd.crosstab(correct[a], correct[b])).pvalue)


def test_the_winner_is_by_rank_over_data_sets_and_by_score_over_folds():
    table = pd.DataFrame({"often": [0.8, 0.8, 0.1], "far": [0.7, 0.7, 0.9]})
    assert (rank(table).winner, rank_folds(table, 0.5).winner) == ("often", "far")


@pytest.mark.parametrize("test", ["holm", "wilcoxon", "folds"])
def test_a_small_steady_lead_is_significant(test):
    levels = np.random.default_rng(0).normal(0.7, 0.1, 15)
    ranking = RANKERS[test](pd.DataFrame({"old": levels, "new": levels + 0.03}))
    assert (ranking.winner, ranking.level) == ("new", [])
    assert "new is significantly better than old" in ranking.verdict
    assert "tentative" not in ranking.verdict


@pytest.mark.parametrize("test", ["holm", "wilcoxon", "folds"])
def test_scores_equal_up_to_rounding_share_a_rank(test):
    table = pd.DataFrame({"up": [np.mean([0.1, 0.2, 0.3])] * 20, "down": np.mean([0.3, 0.2, 0.1])})
    assert (table.up != table.down).all()
    ranking = RANKERS[test](table)
    assert ranking.mean_ranks.tolist() == [1.5, 1.5]
    assert "no difference" in ranking.verdict
    assert ranking.level == ["down"]


@every_ranker
@pytest.mark.parametrize(
    "table",
    [{"a": [1, 0]}, {"a": [0, 0], "b": [0, 0]}, {"a": [1, 1], "b": [0, 0]}, {1: [1, 0], 2: [0, 1]}],
    ids=["one method", "all equal", "no variance", "balanced"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_tables_give_clean_results(ranker, table):
    ranking = ranker(pd.DataFrame(table), sizes={"a": np.nan})
    assert json.loads(json.dumps(ranking.to_dict(), allow_nan=False))["winner"] == ranking.winner
    assert ranking.verdict in str(ranking)
    assert "nan" not in str(ranking).lower()


def test_perfect_agreement_gets_its_exact_chance():
    row = (0.9, 0.8, 0.8, 0.1)
    chance = np.mean([order == row for order in permutations(row)])
    assert rank([row] * 3).iman_davenport == pytest.approx((np.inf, chance**2))


def test_the_verdict_says_when_the_omnibus_test_is_not_significant():
    weak = rank({"a": [3, 2, 3], "b": [2, 3, 1], "c": [1, 1, 2]})
    assert weak.level == ["b", "c"]
    assert "no significant difference" in weak.verdict
    assert "tentative" in rank({"a": [1] * 4, "b": [0] * 4}).verdict


def test_the_verdict_names_the_smallest_model_level_with_the_winner():
    table = pd.DataFrame({"svm": [0.9, 0.8, 0.7] * 4, "knn": [0.8, 0.9, 0.6] * 4, "stump": 0.5})
    assert rank(table, sizes=pd.Series({"svm": 90, "knn": 20, "stump": 1})).verdict == (
        "svm has the best mean rank (1.333) over 12 data sets. svm is significantly better than stump; "
        "it cannot be told apart from knn (z-test on mean ranks with Holm's correction, α = 0.05). "
        "Of the winner and those level with it, knn has the smallest model."
    )


def test_a_control_gives_no_claim_about_untested_pairs():
    ranking = rank(scores(), control="z")
    assert ranking.level == []
    assert "The control, z, is significantly worse than" in ranking.verdict


def test_html_is_escaped():
    page = rank(scores().rename(columns={"w": "<b>&$1_$"}))._repr_html_()
    assert "<b>" not in page
    assert "&lt;b&gt;&amp;$1_$" in page


@every_ranker
@pytest.mark.parametrize(
    ("cell", "fault"),
    [(np.nan, "empty"), (pd.NA, "empty"), ("", "empty"), ("n/a", "'n/a'"), (np.inf, "'inf'")],
)
def test_an_unusable_cell_is_named(ranker, cell, fault):
    table = pd.DataFrame({"svm": [1, 0], "knn": [1, cell]}, index=["iris", "wine"])
    with pytest.raises(InputError, match=f"'knn' on .* 'wine' is {fault}"):
        ranker(table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rank(scores(1)), "at least 2 data sets"),
        (lambda: rank_folds(scores(1), 0.25), "at least 2 folds"),
        (lambda: rank(pd.DataFrame()), "no methods"),
        (lambda: rank(scores().rename(columns={"x": "w"})), "named 'w'"),
        (lambda: rank(scores(2).set_axis(["iris", "iris"])), "'iris' has more than one row"),
        (lambda: rank(scores(), control="q"), "'q' is not among"),
        (lambda: rank(scores(), test="anova"), "Unknown test"),
        (lambda: rank(scores(), alpha=5), "alpha"),
        (lambda: rank_folds(scores(), -1), "test_share"),
        (lambda: rank_rows(scores()), "True or False"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()
