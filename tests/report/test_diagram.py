import re
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from nearwise.report.diagram import plot_ranking
from nearwise.report.style import new_axes, plain, svg
from nearwise.study.ranking import rank, rank_folds

pytestmark = pytest.mark.filterwarnings("error")


def scores(names):
    noise = np.random.default_rng(0).normal(0, 0.02, (15, len(names)))
    return pd.DataFrame(noise + np.linspace(0.9, 0.8, len(names)), columns=list(names))


def with_alike(names, alike, **options):
    ranking = rank(scores(names), **options)
    adjusted = [float(a + b in alike or b + a in alike) for a, b in ranking.holm[["a", "b"]].to_numpy()]
    return replace(ranking, holm=ranking.holm.assign(adjusted=adjusted))


def drawn_bars(ranking):
    """Each bar as (its methods, its line), read back from the plot."""
    lines = plot_ranking(ranking).lines
    stems = [line.get_xdata()[1] for line in lines if line.get_label() != "_bar"]
    method_at = dict(zip(stems, ranking.standing.index, strict=True))
    bars = [line for line in lines if line.get_label() == "_bar"]
    return [("".join(method_at[x] for x in bar.get_xdata()), bar) for bar in bars]


def test_only_the_middle_pair_alike_gives_one_bar():
    ranks = pd.Series([1.62, 2.54, 2.56, 3.28], list("abcd"), name="mean rank")
    ranking = replace(with_alike("abcd", {"bc"}), mean_ranks=ranks)
    assert [methods for methods, _ in drawn_bars(ranking)] == ["bc"]


def test_touching_bars_get_different_heights():
    heights = {methods: bar.get_ydata()[0] for methods, bar in drawn_bars(with_alike("abc", {"ab", "bc"}))}
    assert heights["ab"] != heights["bc"]


@pytest.mark.parametrize("seed", range(10))
def test_bars_never_contradict_the_table(seed):
    rng = np.random.default_rng(seed)
    alike = {a + b for a, b in combinations("abcdefg", 2) if rng.random() < 0.6}
    ranking = with_alike("abcdefg", alike)
    bars = drawn_bars(ranking)
    assert {a + b for methods, _ in bars for a, b in combinations(sorted(methods), 2)} == alike
    for methods, bar in bars:
        assert (bar.get_linestyle() == "-") == (methods in "".join(ranking.standing.index))
    for (_, one), (_, other) in combinations(bars, 2):
        assert one.get_ydata()[0] != other.get_ydata()[0] or one.get_xdata()[-1] < other.get_xdata()[0]


def test_a_control_gets_one_bar():
    ((methods, bar),) = drawn_bars(with_alike("abcde", {"ac", "cd"}, control="c"))
    assert (methods, bar.get_linestyle()) == ("acd", ":")


@pytest.mark.parametrize("n_methods", [1, 2, 20])
@pytest.mark.parametrize("stem", ["m", "a method with a very long name, tuned in nested folds "])
def test_labels_fit_and_do_not_overlap(n_methods, stem):
    ax = plot_ranking(rank(scores([f"{stem}{i}" for i in range(n_methods)])))
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("table", [scores("abc"), {"a": [1, 1], "b": [1, 1]}])
def test_one_data_set_is_drawn_by_score_with_the_best_on_the_left(table):
    ax = Figure().add_subplot()
    assert plot_ranking(rank_folds(table, 0.25), ax) is ax
    assert ax.get_xlabel().startswith("Mean score")
    assert ax.xaxis_inverted()


@pytest.mark.parametrize("text", ["<b>&$1_$", r"\$a$ \\$", "漢字 देव", 'id="x" url(#p)'])
def test_text_stays_text(text):
    ax = new_axes(None, 3, 2)
    ax.set_title(plain(f"\x00{text}\x1b\ud800"))
    assert text in [element.text for element in ElementTree.fromstring(svg(ax)).iter("text")]


def test_svg_is_repeatable_and_fit_for_a_shared_page():
    first, again, other = (svg(plot_ranking(rank(scores(names)))) for names in ("abc", "abc", "abcd"))
    assert first == again
    assert first.startswith("<svg viewBox=")
    assert not re.search("http|<style|<metadata", first)
    ids = re.findall(r' id="([^"]+)"', first + other)
    assert len(ids) == len(set(ids))
    references = re.findall(r'(?:href="|url\()#([^")]+)', first + other)
    assert references
    assert set(references) <= set(ids)
