"""The result of repeating a paper's experiment."""

from dataclasses import dataclass, field
from html import escape

import pandas as pd

from nearwise.study.ranking import Ranking
from nearwise.study.tables import readable
from nearwise.types import Json


@dataclass(repr=False, eq=False)
class Reproduction:
    """`findings` are sentences. Accuracies in `tables` are percentages."""

    title: str
    findings: list[str]
    tables: dict[str, pd.DataFrame]
    rankings: dict[str, Ranking] = field(default_factory=dict)

    @property
    def readable_tables(self) -> dict[str, pd.DataFrame]:
        return {title: readable(table, "{:.2f}".format) for title, table in self.tables.items()}

    def to_dict(self) -> Json:
        tables = {
            title: table.reset_index(drop=table.index.name is None).to_dict("records")
            for title, table in self.tables.items()
        }
        rankings = {title: ranking.to_dict() for title, ranking in self.rankings.items()}
        return {"title": self.title, "findings": self.findings, "tables": tables, "rankings": rankings}

    def __repr__(self) -> str:
        tables = (f"{title}\n{table.to_string(index=False)}" for title, table in self.readable_tables.items())
        return "\n\n".join(["\n".join(self.findings), *tables])

    def _repr_html_(self) -> str:
        tables = (
            f"<h4>{escape(title)}</h4>{table.to_html(index=False)}" for title, table in self.readable_tables.items()
        )
        return "".join([*(f"<p>{escape(finding)}</p>" for finding in self.findings), *tables])
