"""Scores the merge and the ranking on labelled comments, and cross-validates confidence weights.

    panel.py LABELLED.jsonl A,B,C [D,E,F ...]

Each list of names is a panel. Eight more are drawn by lot. Needs numpy.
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
FOLDS = 10
SIGNALS = ("support", "lateness", "upkeep", "detail")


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


def main() -> None:
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().split("\n") if line]
    is_bug = {
        comment["id"]: bool(comment["matches"]) for row in rows for comment in row["comments"]
    }
    named = [names.split(",") for names in sys.argv[2:]]
    lots = random.Random(1)
    drawn = [lots.sample(rows[0]["reviewers"], size) for size in (3, 3, 4, 4, 5, 5, 5, 5)]
    results = [evaluate(rows, panel) for panel in named + drawn]
    cards = [
        (
            panel,
            case % FOLDS,
            is_bug[group["lead"]],
            1,
            *(group["signals"][name] for name in SIGNALS),
        )
        for panel, result in enumerate(results)
        for case, own in enumerate(result["cases"])
        for group in own["groups"]
    ]
    table = np.array(cards, dtype=float)
    panels, folds, labels, signals = table[:, 0], table[:, 1], table[:, 2], table[:, 3:]
    unseen = np.zeros(len(table))
    for fold in range(FOLDS):
        unseen[folds == fold] = signals[folds == fold] @ fit(
            signals[folds != fold], labels[folds != fold]
        )
    print(
        "Weights:",
        dict(zip(("base", *SIGNALS), fit(signals, labels).round(2).tolist(), strict=True)),
    )
    figures = []
    for number, (panel, result) in enumerate(zip(named + drawn, results, strict=True)):
        trained = [
            (group["confidence"], is_bug[group["lead"]])
            for fold in range(FOLDS)
            for case in evaluate(
                rows[fold::FOLDS], panel, [r for n, r in enumerate(rows) if n % FOLDS != fold]
            )["cases"]
            for group in case["groups"]
        ]
        own = {name: value for name, value in result["metrics"].items() if name != "members_f1"}
        own["auc_refitted"] = auc(unseen[panels == number], labels[panels == number])
        own["auc_trained"] = auc(*np.array(trained, dtype=float).T)
        figures.append(own)
    mean = {name: np.mean([own[name] for own in figures[len(named) :]]) for name in figures[0]}
    for title, own in zip(
        [*sys.argv[2:], "drawn by lot, mean"], [*figures[: len(named)], mean], strict=True
    ):
        print(title, {name: round(float(value), 1) for name, value in own.items()})


if __name__ == "__main__":
    main()
