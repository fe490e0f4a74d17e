"""From format version 1 to 2."""

from dataclasses import replace

import numpy as np

from nearwise.data import cells
from nearwise.data.schema import Column, Kind, Schema, with_vectors_gathered
from nearwise.runtime.maps import Map
from nearwise.types import Json

_ROLES: dict[str, Kind] = {"y": "label", "i": "id", "-": "unused"}


def from_version_1(kind: str, state: Json) -> None:
    """Change an estimator's attributes in place. Its parts have been changed already."""
    if "sharpness_" in state:
        state["inverse_temperature_"] = state.pop("sharpness_")
    if "categories_" in state:
        names = list(state["feature_names_in_"]) if "feature_names_in_" in state else None
        schema = _schema(state["n_features_in_"], names, state["categories_"])
        state["schema_"] = replace(schema, images=state.get("descriptor_") is not None)
    if kind == "Preprocessor":
        state |= {"wild_columns_": np.zeros(0, int), "tame_ranges_": np.zeros((3, 0))}
        state |= {"encoders_": [], "term_weights_": np.zeros(0), "genes_": None}
    if kind == "HubPrototypeClassifier":
        state |= {"distance_": "plain", "map_": Map()}
    if kind == "Model":
        features = state["preprocessor_"].features_
        schema = _with_layout(features.schema, state.pop("layout_"), features.categories)
        state["preprocessor_"].features_ = replace(features, schema=schema)
        state |= {"form_": "space", "kept_rows_": None, "notes_": [], "class_weights_": None, "evidence_": None}
        state |= {"calibration_": None, "examples_": None, "kept_importances_": None, "weighs_distance_": False}


def _schema(width: int, names: list[str] | None, categories: list[list[str] | None]) -> Schema:
    if names is None and not categories:
        return Schema(width)
    pairs = zip(names or [f"column {j + 1}" for j in range(width)], categories or [None] * width, strict=True)
    columns = (
        Column(cells.text(name), "category" if values else "number", tuple(values or ())) for name, values in pairs
    )
    return Schema(width, with_vectors_gathered(columns), named=names is not None)


def _with_layout(schema: Schema, layout: Json, categories: list[list[str] | None]) -> Schema:
    """The layout had a letter for each column of the training file."""
    named = bool(layout["header"] and layout["columns"])
    if roles := layout.get("roles"):
        names = layout["columns"] or [f"column {j + 1}" for j, role in enumerate(roles) if role == "x"]
        plain = _schema(schema.n_features, list(names), categories).columns
        features = (
            replace(c, name=part, kind="number", width=1) if c.kind == "vector" else c
            for c in plain
            for part in c.parts
        )
        known = {"y": layout.get("label"), "i": layout.get("id_column")}
        columns = [
            next(features) if role == "x" else Column(known.pop(role, None) or f"column {j + 1}", _ROLES[role])
            for j, role in enumerate(roles)
        ]
        schema = replace(schema, columns=with_vectors_gathered(columns), named=named)
    return replace(schema, label=layout.get("label"), index_base=layout.get("index_base"))
