"""What an audit found."""

from dataclasses import dataclass, field
from html import escape

import numpy as np
import pandas as pd

from nearwise.data.corrections import LABEL_NEXT, SAME_CLASS
from nearwise.types import Array
from nearwise.words import counted

WRONG, CONFLICT, OUTLIER, BAD_HUB = "wrong label", "copy with another label", "outlier", "bad hub"
_COUNTED_AS = {
    WRONG: ("probable wrong label", None),
    CONFLICT: ("copy with another label", "copies whose labels disagree"),
    OUTLIER: ("outlier", None),
    BAD_HUB: ("bad hub", None),
}
_MOST_TO_LABEL, _WEAK = 500, 0.75


@dataclass(eq=False, repr=False)
class Audit:
    """The result of `audit`.

    Parameters
    ----------
    rows : DataFrame
        A line for each row, in order: its `id` and `text` if it has them, its `label`, the `suggested` class, the
        `score` and the `finding`. The score is the log odds of the best other class against the label, so higher is
        more suspect. The finding is "wrong label", "copy with another label", "outlier", "bad hub" or "".
    same_classes : DataFrame
        Pairs of classes that are really one: the smaller as `label`, the larger as `suggested`, and as `score` how
        far they overlap, up to 1.
    to_label : DataFrame, optional
        The unlabelled rows, those most worth labelling first: their `row`, `id` and `text`, the `suggested` class,
        and as `score` the model's doubt, up to 1.
    notes : list of str, optional
        What was found of groups and copies.
    keys : Series, optional
        For each row that has a finding, the `key` by which `update` knows it.

    Attributes
    ----------
    findings : DataFrame
        The rows that have a finding, with their numbers as `row` and their `key`: by kind, and the most suspect first.
    table : DataFrame
        What `nearwise audit` writes, and `update` takes: `findings`, `same_classes` and the first 500 of `to_label`.
    verdict : str
        The counts, in words.

    Examples
    --------
    >>> from nearwise import audit
    >>> audit([[0], [1], [2], [3], [10], [11], [12], [13]], list("aaaabbbb")).verdict
    'The audit of 8 rows found nothing wrong.'
    """

    rows: pd.DataFrame
    same_classes: pd.DataFrame
    to_label: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    keys: pd.Series | None = None

    @property
    def findings(self) -> pd.DataFrame:
        found = self.rows[self.rows["finding"] != ""].rename_axis("row").reset_index()
        found["key"] = found["row"].map({} if self.keys is None else self.keys)
        kinds = pd.Index(list(_COUNTED_AS)).get_indexer(found["finding"])
        return found.iloc[np.lexsort((-found["score"], kinds))].reset_index(drop=True)

    @property
    def wrong_labels(self) -> Array:
        """The numbers of the rows whose label is probably wrong, the most suspect first."""
        found = self.findings
        return found["row"][found["finding"] == WRONG].to_numpy()

    @property
    def table(self) -> pd.DataFrame:
        parts = [self.findings, self.same_classes.assign(finding=SAME_CLASS)]
        if self.to_label is not None:
            parts.append(self.to_label.head(_MOST_TO_LABEL).assign(finding=LABEL_NEXT))
        table = pd.concat([part.astype(object) for part in parts], ignore_index=True).astype({"score": float})
        order = ["finding", "row", "id", "text", "label", "suggested", "score", "key"]
        return table[[name for name in order if name in table]]

    @property
    def verdict(self) -> str:
        counts = self.rows["finding"].value_counts()
        found = [counted(counts[kind], *words) for kind, words in _COUNTED_AS.items() if kind in counts]
        if len(self.same_classes):
            found.append(counted(len(self.same_classes), "pair", "pairs") + " of classes that may be one")
        words = f"The audit of {counted(len(self.rows), 'row')} found {', '.join(found) or 'nothing wrong'}."
        agreed = np.mean(self.rows["label"] == self.rows["suggested"])
        if WRONG in counts and agreed < _WEAK:
            words += (
                f" The model agrees with only {agreed:.0%} of all labels, so many findings may be its own mistakes."
            )
        return words

    @property
    def _top(self) -> pd.DataFrame:
        return self.findings.head(10).drop(columns="key")

    def __repr__(self) -> str:
        top = self._top
        return f"{self.verdict}\n\n{top.to_string(index=False, max_colwidth=60)}" if len(top) else self.verdict

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.verdict)}</p>{self._top.to_html(index=False)}"
