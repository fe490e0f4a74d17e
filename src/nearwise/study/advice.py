"""A study of one data set in plain words: who won, how well it will do, against what, and what to do next."""

from nearwise.runtime.estimate import GOALS, Estimate
from nearwise.study.trial import Trial
from nearwise.words import counted, listing


def verdict(trial: Trial, estimate: Estimate | None) -> str:
    winner, scores = trial.choice or "", trial.summary[trial.measure]
    sentences = [
        f"The winner is {winner}" + (f": {trial.method(winner).description}." if winner in trial.plan.named else ".")
    ]
    if estimate is None:
        sentences.append(f"Its {GOALS[trial.plan.goal]} on held-out rows was {scores[winner]:.1%}.")
    else:
        sentences.insert(len(sentences) if estimate.beats_guessing else 0, str(estimate))
    if rivals := [
        name for name in scores.index if name != winner and (_is_yardstick(trial, name) or name == trial.default)
    ]:
        beside = (
            f"{trial.method(name).yardstick or name} scores {scores[name]:.1%}{_gap(trial, name)}" for name in rivals
        )
        sentences.append(f"On the same rows, {'; '.join(beside)}.")
    if round(100 * (lead := scores.iloc[0] - scores[winner]), 1) > 0:
        sentences.append(
            f"The top score, of {scores.index[0]}, is {100 * lead:.1f} higher. That may be chance, so it does not win."
        )
    return " ".join(sentences)


def _is_yardstick(trial: Trial, name: str) -> bool:
    return name not in trial.plan.named or bool(trial.method(name).yardstick)


def _gap(trial: Trial, name: str) -> str:
    if trial.ranking is None:
        return ""
    return ", clearly less" if name in trial.beaten_by(trial.choice or "") else ", with no clear difference"


def next_steps(trial: Trial, estimate: Estimate | None, model_file: str | None) -> list[str]:
    steps = []
    if estimate is not None and not estimate.beats_guessing:
        steps.append("Check that the right column is the label, and look for more rows or more telling columns.")
    if model_file:
        steps.append(f"Use it: nearwise predict {model_file} NEW_DATA (add --precision 0.99 for only sure answers).")
    if trial.diagnosis and (count := len(trial.diagnosis.suspect_labels)):
        labels = counted(count, "label that looks", "labels that look")
        steps.append(f"Check {labels} wrong: nearwise audit DATA -o findings.csv")
    if missed := trial.never_predicted():
        remedy = "add rows of them" if trial.plan.goal == "balanced" else "add rows of them, or try --goal balanced"
        steps.append(f"It never predicts {listing(missed)}: {remedy}.")
    return steps
