"""What a study plans and finds, as its folder holds it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plan:
    """For one data set. The fingerprint changes with anything but the methods that could change a score."""

    name: str
    labels: list[str]
    methods: list[str]
    design: str
    folds: int
    notes: list[str]
    fingerprint: str = ""
    goal: str = "accuracy"
    named: dict[str, str] = field(default_factory=dict)  # for each title that stands for a method of ours, its name


@dataclass(frozen=True)
class Outcome:
    """One method on one fold: its answers, as places among the labels, and its costs; or its error."""

    answers: list[int] = field(default_factory=list)
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    model_bytes: int | None = None
    error: str | None = None
    signature: str = ""  # of the method's settings and code


@dataclass(frozen=True)
class Fold:
    training_rows: int
    truth: list[int]
    methods: dict[str, Outcome]
