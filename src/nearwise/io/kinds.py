"""The kinds of object that a model file may hold. Each is imported only when a file needs it."""

from pkgutil import resolve_name

import nearwise

PUBLIC_ESTIMATORS = (
    *("Model", "Preprocessor", "Eigenfaces", "GradientHistograms", "HubnessKNN", "HubnessGraph"),
    *("OutputCodeSVC", "OutputCodeSVCCV", "ShortlistSVC"),
    *("NPBasirClassifier", "HubPrototypeClassifier", "InsightClassifier", "CondensedClassifier"),
    *("LearnedDistance", "LearnedKernelClassifier"),
)
# These are saved only as the method of a `Model`.
_OTHER_ESTIMATORS = {"training.baselines": ("LargestClass", "Logistic", "Boosting"), "prototypes.medoids": ("Medoids",)}
_RECORDS = {
    "data.schema": ("Schema", "Column"),
    "data.encoder": ("Encoder",),
    "features.views": ("Features",),
    "runtime.predictor": ("Predictor",),
    "runtime.blend": ("Blend",),
    "runtime.members": ("Member",),
    "runtime.maps": ("Map",),
    "runtime.machines": ("KernelMachine", "PairMachine", "LinearMachine"),
    "runtime.shortlist": ("ShortlistMachine", "Centroids"),
    "runtime.decision": ("Decision",),
    "runtime.estimate": ("Estimate",),
    "runtime.calibration": ("Calibration",),
    "runtime.examples": ("Examples", "StoredRows"),
    "training.single": ("Single",),
    "training.trained": ("Tuning",),
}


def record_class(kind: str) -> type | None:
    return _found(kind, _RECORDS)


def estimator_class(kind: str) -> type | None:
    return getattr(nearwise, kind) if kind in PUBLIC_ESTIMATORS else _found(kind, _OTHER_ESTIMATORS)


def _found(kind: str, table: dict[str, tuple[str, ...]]) -> type | None:
    return next((resolve_name(f"nearwise.{module}:{kind}") for module, kinds in table.items() if kind in kinds), None)
