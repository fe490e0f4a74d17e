"""nearwise: fast classification of data with many classes and many dimensions.

Names load on first use, so that importing the package, and `nearwise --help`, cost nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": ["InputError"],
    "pairwise.neighbors": ["kneighbors"],
    "pairwise.settings": ["config"],
    "features.faces": ["Eigenfaces", "GradientHistograms"],
    "features.preprocessor": ["Preprocessor"],
    "hubness.diagnosis": ["Diagnosis", "diagnose"],
    "hubness.knn": ["HubnessKNN"],
    "hubness.transformer": ["HubnessGraph"],
    "coding.code": ["describe_code"],
    "coding.decoders": ["decode"],
    "coding.designs": ["code_matrix"],
    "coding.shortlist": ["ShortlistSVC"],
    "coding.svc": ["OutputCodeSVC"],
    "coding.tuning": ["OutputCodeSVCCV"],
    "coding.wrapper": ["OutputCodeClassifier"],
    "prototypes.baselines": ["CondensedClassifier", "InsightClassifier"],
    "prototypes.learned": ["HubPrototypeClassifier"],
    "prototypes.npbasir": ["NPBasirClassifier"],
    "prototypes.similarity": ["similarity_quality"],
    "model.model": ["Model"],
    "model.reduce": ["reduce_dataset"],
    "io.dataset": ["Dataset"],
    "io.modelfile": ["load", "save"],
    "io.predict": ["FilePrediction"],
    "io.read": ["read_dataset"],
    "study.choice": ["fit_model"],
    "study.curve": ["budget_curve"],
    "study.face_paper": ["reproduce_faces"],
    "study.hubness_paper": ["reproduce_hubness"],
    "study.ranking": ["Ranking", "rank"],
    "study.results": ["Study"],
    "study.runner": ["compare", "open_study"],
    "report.diagram": ["plot_ranking"],
    "report.page": ["write_report"],
    "report.plots": [
        "plot_budget_curve",
        "plot_complexity",
        "plot_occurrence",
        "plot_sizes",
        "plot_weighted_gain",
    ],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'nearwise' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"nearwise.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
