"""Is there hubness, does it hurt, and which rows are to blame?"""

from dataclasses import dataclass, field, fields
from html import escape

import numpy as np
import pandas as pd

from nearwise.arrays import first_places
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.features.views import SCALINGS
from nearwise.hubness.occurrence import Occurrence, imbalance, inequality, outliers
from nearwise.hubness.remedies import attempts, fair_accuracy, usable_reductions
from nearwise.hubness.votes import VOTES, Rule
from nearwise.pairwise.approximate import measure_recall
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.types import Array, Json

MOST_ROWS_FOR_REDUCTIONS = 20_000
_MEASURES = {
    "skewness": "Skewness of occurrence",
    "max_occurrence": "Most lists that one row is in",
    "antihub_share": "Share of rows in no list",
    "hub_occurrence": "Share of places held by rows in 2k lists or more",
    "robin_hood": "Robin Hood index",
    "gini": "Gini index",
    "atkinson": "Atkinson index",
    "tied_share": "Share of lists that end in a tie",
    "recall": "Recall of the approximate search",
    "bad_share": "Share of neighbours of another class",
    "majority_share": "Share of the largest class",
    "relative_imbalance": "Relative imbalance",
    "plain_accuracy": "Accuracy of the majority vote, on rows left out",
    "best_accuracy": "The same with the best remedy",
}


def _no_rows() -> Array:
    return np.empty(0, int)


@dataclass(repr=False, eq=False)
class Diagnosis:
    """What `diagnose` found.

    Rows count from 0, the worst first. What needs labels is None or empty without them.

    Parameters
    ----------
    n_rows, n_features, k : int
        The size of the data, and the length of a neighbour list.
    scaling : str
        How the rows were scaled; see `Preprocessor`.
    occurrence : ndarray
        For each row, how many lists it is in.
    hubs, antihubs : ndarray
        The rows whose occurrence is over two standard deviations above the mean, and those in no list.
    max_occurrence : int
        The most lists that one row is in.
    tied_share : float
        The share of lists that end in a tie.
    recall : float or None
        The share of true neighbours that an approximate search found.
    skewness, robin_hood, gini, atkinson : float
        Measures of how uneven the occurrence is. All are 0 where it is even.
    antihub_share, hub_occurrence : float
        The share of rows in no list, and the share of places that are held by rows in 2k lists or more.
    n_classes, copies : int, optional
        The count of classes, and of copies that were left out of the accuracies.
    grouped : bool, default=False
        Whether whole groups were left out for the accuracies.
    bad_occurrence : ndarray, optional
        For each row, how many lists of other classes it is in.
    bad_hubs, suspect_labels : ndarray, optional
        The rows whose bad occurrence stands out as a hub's does, and those that `audit` takes for wrong labels.
    bad_share, majority_share, relative_imbalance : float, optional
        The share of neighbours of another class, the share of the largest class, and the imbalance from 0 to 1.
    plain_accuracy, best_accuracy : float, optional
        Of the majority vote and of the best remedy, on rows that were left out.
    remedy : dict, optional
        The arguments of the best `HubnessKNN`.
    classes : DataFrame, optional
        A line for each class: the share of its neighbours that are of other classes, and the main intruder.

    Attributes
    ----------
    verdict : str
        The findings in plain words.
    measures : DataFrame
        The numbers with their meanings, as text.

    Examples
    --------
    >>> from nearwise import diagnose
    >>> diagnose([[0.0], [1.0], [2.0], [9.0]], k=1).antihubs.tolist()[-1]
    3
    """

    n_rows: int
    n_features: int
    k: int
    scaling: str
    occurrence: Array
    hubs: Array
    antihubs: Array
    max_occurrence: int
    tied_share: float
    recall: float | None
    skewness: float
    robin_hood: float
    gini: float
    atkinson: float
    antihub_share: float
    hub_occurrence: float
    n_classes: int | None = None
    copies: int | None = None
    grouped: bool = False
    bad_occurrence: Array = field(default_factory=_no_rows)
    bad_hubs: Array = field(default_factory=_no_rows)
    suspect_labels: Array = field(default_factory=_no_rows)
    bad_share: float | None = None
    majority_share: float | None = None
    relative_imbalance: float | None = None
    plain_accuracy: float | None = None
    best_accuracy: float | None = None
    remedy: Json | None = None
    classes: pd.DataFrame | None = None

    @property
    def verdict(self) -> str:
        """The findings in plain words."""
        level = "little" if self.skewness < 1 else "moderate" if self.skewness < 2.5 else "strong"
        sentences = [
            f"There is {level} hubness: one row is among the {self.k} nearest neighbours of {self.max_occurrence:,} "
            f"others, and {self.antihub_share:.0%} of rows are nobody's neighbour."
        ]
        if self.tied_share > 0.1:
            sentences.append(f"Distances tie at the end of {self.tied_share:.0%} of lists; ties are drawn by lot.")
        if self.recall is not None:
            sentences.append(f"The search was approximate, and found {self.recall:.1%} of true neighbours.")
        return " ".join([*sentences, *self._harm(level)])

    def _harm(self, level: str) -> list[str]:
        if self.remedy is None or self.plain_accuracy is None or self.best_accuracy is None:
            return ["Without labels, there is no telling whether it hurts."]
        gain = 100 * (round(self.best_accuracy, 3) - round(self.plain_accuracy, 3))
        judged = "whole groups left out" if self.grouped else "leave-one-out"
        plain = f"a plain vote of the neighbours ({self.plain_accuracy:.1%}, {judged})"
        if gain < 0.05:
            sentences = [f"It does not hurt: no remedy for hubs gains anything on {plain}."]
        else:
            matters = gain >= 1 and gain * self.n_rows >= 500  # a point, and five rows
            lead = "It hardly hurts:" if not matters else "Still," if level == "little" else "It hurts:"
            sentences = [f"{lead} the best remedy for hubs gains {gain:.1f} points on {plain}."]
        if self.n_rows > MOST_ROWS_FOR_REDUCTIONS:
            sentences.append(f"Above {MOST_ROWS_FOR_REDUCTIONS:,} rows only the votes are tried.")
        if self.copies:
            sentences.append(f"Copies left out of that estimate: {self.copies:,}.")
        if count := len(self.suspect_labels):
            sentences.append(f"Labels worth a second look: {count:,}.")
        return sentences

    @property
    def measures(self) -> pd.DataFrame:
        """The numbers, with their meanings, as text."""
        values = {meaning: getattr(self, name) for name, meaning in _MEASURES.items()}
        lines = [(m, f"{v:,}" if isinstance(v, int) else f"{v:.3f}") for m, v in values.items() if v is not None]
        if self.remedy:
            lines.append(("That remedy", " with ".join(filter(None, [self.remedy["vote"], self.remedy["reduction"]]))))
        return pd.DataFrame(lines, columns=["measure", "value"])

    @property
    def row_lists(self) -> dict[str, Array]:
        lists = {"Hubs": self.hubs, "Anti-hubs": self.antihubs}
        return lists | ({"Bad hubs": self.bad_hubs, "Suspect labels": self.suspect_labels} if self.n_classes else {})

    @property
    def basis(self) -> str:
        return f"{self.n_rows:,} rows, {self.k} neighbours, {SCALINGS[self.scaling]}"

    def to_dict(self) -> Json:
        """Everything, as values that JSON can hold."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        plain = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}
        classes = None if self.classes is None else self.classes.to_dict("records")
        return {"verdict": self.verdict, **plain, "classes": classes}

    @classmethod
    def from_dict(cls, stored: Json) -> "Diagnosis":
        values = {name: value for name, value in stored.items() if name not in ("verdict", "classes")}
        arrays: Json = {name: np.array(value, int) for name, value in values.items() if isinstance(value, list)}
        return cls(**values | arrays, classes=None if stored["classes"] is None else pd.DataFrame(stored["classes"]))

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.measures.to_string(index=False, header=False)}"

    def _repr_html_(self) -> str:
        tables = [self.measures, *([] if self.classes is None else [self.classes.head(10)])]
        shown = (table.to_html(index=False, float_format="{:.3f}".format) for table in tables)
        return f"<p>{escape(self.verdict)}</p>{''.join(shown)}"


def diagnose_space(space: Space, data: TrainingData | None, n_features: int, scaling: str, k: int = 5) -> Diagnosis:
    """`diagnose`, for rows that are scaled already."""
    if len(space) < 2:
        raise InputError("A diagnosis needs at least two rows.")
    k = min(k, len(space) - 1)
    findings: Json = {} if data is None else _label_findings(space, k, data)
    distances, lists = neighbors(space, min(k + 1, len(space) - 1))
    counts = np.bincount(lists[:, :k].ravel(), minlength=len(space))
    findings |= inequality(counts, k)
    return Diagnosis(
        n_rows=len(space),
        n_features=n_features,
        k=k,
        scaling=scaling,
        occurrence=counts,
        hubs=outliers(counts),
        antihubs=np.flatnonzero(counts == 0),
        max_occurrence=int(counts.max()),
        tied_share=float(np.mean(distances[:, k] == distances[:, k - 1])) if lists.shape[1] > k else 0.0,
        recall=measure_recall(space, k),
        **findings,
    )


def _label_findings(space: Space, k: int, data: TrainingData) -> Json:
    # A copy would vote for its original, so accuracy is judged with one row of each set of copies.
    classes, labels = data.classes, data.codes
    firsts = first_places(data.copies) if data.copies is not None and data.copies.any() else np.arange(len(space))
    distinct = space if len(firsts) == len(space) else space.subset(firsts)
    judged = data.subset(firsts, features=False)
    reductions = usable_reductions(space) if len(space) <= MOST_ROWS_FOR_REDUCTIONS else []
    if not reductions or distinct is not space:
        neighbors(space, min(k + 1, len(space) - 1))  # one search then serves the count of ties too
    if reductions:
        distinct.keep_products()
    tried = attempts(distinct, judged, [None, *reductions], [k], [Rule(vote) for vote in VOTES])
    right = np.stack([attempt.right for attempt in tried])
    lists = neighbors(space, k)[1]
    counts = Occurrence.of(lists, labels, len(classes))
    best = tried[int(right.sum(axis=1).argmax())]
    plain = float(right[0].mean())
    return {
        "n_classes": len(classes),
        "copies": len(space) - len(firsts),
        "grouped": judged.groups is not None,
        "bad_occurrence": counts.bad.astype(int),
        "bad_hubs": outliers(counts.bad),
        "bad_share": float(counts.bad.sum() / counts.total.sum()),
        **imbalance(counts.class_sizes),
        "plain_accuracy": plain,
        "best_accuracy": max(fair_accuracy(right), plain),
        "remedy": {"n_neighbors": k, "vote": best.rule.vote, "reduction": best.reduction},
        "classes": _class_table(counts, classes),
    }


def _class_table(counts: Occurrence, classes: Array) -> pd.DataFrame:
    """For each class, the share of its rows' neighbours that are of other classes, and the main intruder."""
    listed = counts.between_classes.T.tocsr()
    listed.setdiag(0)
    places = counts.k * counts.class_sizes
    intruder = np.ravel(listed.argmax(axis=1))
    bad, names = listed.sum(axis=1) / places, classes.tolist()
    table = {
        "class": names,
        "rows": counts.class_sizes,
        "bad_share": bad,
        "mostly_from": pd.Series([names[a] if share else "" for a, share in zip(intruder, bad, strict=True)]),
        "its_share": listed[np.arange(len(classes)), intruder] / places,
    }
    return pd.DataFrame(table).sort_values("bad_share", ascending=False, kind="stable", ignore_index=True)
