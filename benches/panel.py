"""Scores the merge and the ranking on labelled comments, and cross-validates the ranking's signals.

    panel.py LABELLED.jsonl A,B,C [D,E,F ...]

Each list of names is a panel. Eight more are drawn by lot. Each row needs a `repo`. Needs numpy.

Pull requests of one repository share their code and their habits, so a whole repository is left
out at a time: the weights are fitted to the others, and tested on it. The script fails if a signal
does not improve the ranking in every repository that was left out. To try a new signal, add it to
`Signals` in src/review/merge/confidence.rs.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scratch import PROGRAM

Row = dict[str, Any]


def evaluate(rows: list[Row], panel: list[str], train: list[Row] | None = None) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        for name, own in (("test", rows), ("train", train or [])):
            Path(folder, name).write_text("".join(json.dumps(row) + "\n" for row in own))
        names = {comment["reviewer"] for row in rows for comment in row["comments"]}
        command = [str(PROGRAM), "eval", "test", "--format=json"]
        command += [f"--reviewer={name}" for name in panel if name in names]
        if train:
            command.append("--train=train")
        scores: Row = json.loads(
            subprocess.check_output(command, cwd=folder, env={"SWISSCHEESE_HOME": folder})
        )
        return scores


def fit(signals: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Logistic regression with a ridge of 1, by Newton's method."""
    weights = np.zeros(signals.shape[1])
    for _ in range(12):
        chance = 1 / (1 + np.exp(-signals @ weights))
        curvature = signals.T @ (signals * (chance * (1 - chance))[:, None]) + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, signals.T @ (chance - labels) + weights)
    return weights


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    right, wrong = scores[labels == 1, None], scores[None, labels == 0]
    return 100 * float(np.mean((right > wrong) + (right == wrong) / 2))


def cross_validate(rows: list[Row], results: list[Row]) -> bool:
    """Prints what each signal adds in each repository. Returns whether all of them always help."""
    is_bug = {
        comment["id"]: bool(comment["matches"]) for row in rows for comment in row["comments"]
    }
    repo_of = {comment["id"]: row["repo"] for row in rows for comment in row["comments"]}
    cards = [group for result in results for case in result["cases"] for group in case["groups"]]
    names = list(cards[0]["signals"])
    # The first column is for the intercept.
    signals = np.array([[1, *(card["signals"][name] for name in names)] for card in cards])
    labels = np.array([is_bug[card["lead"]] for card in cards], dtype=float)
    repos = np.array([repo_of[card["lead"]] for card in cards])

    def unseen_auc(columns: np.ndarray, is_left_out: np.ndarray) -> float:
        weights = fit(columns[~is_left_out], labels[~is_left_out])
        return auc(columns[is_left_out] @ weights, labels[is_left_out])

    all_help = True
    for repo in sorted(set(repo_of.values())):
        is_left_out = repos == repo
        weights = fit(signals[~is_left_out], labels[~is_left_out])
        with_all = unseen_auc(signals, is_left_out)
        print(f"{repo} left out: AUC {with_all:.1f}")
        for column, name in enumerate(names, start=1):
            gain = with_all - unseen_auc(np.delete(signals, column, axis=1), is_left_out)
            print(f"  {name}: weight {weights[column]:.2f}, adds {gain:.1f}")
            all_help = all_help and gain > 0
    return all_help


def trained_auc(rows: list[Row], panel: list[str]) -> float:
    """The AUC if each repository is ranked after learning from marks on the others."""
    bugs = {comment["id"] for row in rows for comment in row["comments"] if comment["matches"]}
    cards = []
    for repo in sorted({row["repo"] for row in rows}):
        own = [row for row in rows if row["repo"] == repo]
        others = [row for row in rows if row["repo"] != repo]
        for case in evaluate(own, panel, others)["cases"]:
            cards += [(group["confidence"], group["lead"] in bugs) for group in case["groups"]]
    return auc(*np.array(cards, dtype=float).T)


def main() -> None:
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().split("\n") if line]
    if len({row["repo"] for row in rows}) < 2:
        sys.exit("Cross-validation needs pull requests of at least two repositories.")
    named = [names.split(",") for names in sys.argv[2:]]
    lots = random.Random(1)
    drawn = [lots.sample(rows[0]["reviewers"], size) for size in (3, 3, 4, 4, 5, 5, 5, 5)]
    results = [evaluate(rows, panel) for panel in named + drawn]

    figures = []
    for panel, result in zip(named + drawn, results, strict=True):
        own = {name: value for name, value in result["metrics"].items() if name != "members_f1"}
        own["auc_trained"] = trained_auc(rows, panel)
        figures.append(own)
    mean = {name: np.mean([own[name] for own in figures[len(named) :]]) for name in figures[0]}
    for title, own in zip(
        [*sys.argv[2:], "drawn by lot, mean"], [*figures[: len(named)], mean], strict=True
    ):
        print(title, {name: round(float(value), 1) for name, value in own.items()})

    if not cross_validate(rows, results):
        sys.exit("A signal does not help in every repository. Take it out of the ranking.")


if __name__ == "__main__":
    main()
