"""Fit the detector of next edits on replayed commits, and put it into the package.

    python -m recipes.fit_next_edits WORK

WORK must hold a clone of each project in edits.tsv; no dependency need be installed. The trees are fitted on
the split `rules`, and what the model adds to them on `development`. The trees then learn from both. Run it
again to resume.
"""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.changes.projects import Project, listed_in
from benchmarks.next_edits.replay import PROJECTS, Replay, Step, replays
from caveat.cli.terminal import warn
from caveat.core.edits.candidates import Situation, candidates
from caveat.core.edits.code import Code, code_of
from caveat.core.edits.detector import WEIGHTS, shipped_detector, table_of, with_preference
from caveat.core.edits.features import features_of
from caveat.core.edits.guesses import Guess
from caveat.core.edits.history import LONGEST_TEXT, History, Revision
from caveat.core.edits.lessons import lessons_of
from caveat.core.edits.refusals import Refusals
from caveat.core.edits.tokens import WORD
from caveat.core.engine import Engine
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.project import text_at
from caveat.core.requests import ModelOptions, NextEditRequest, Origin, Scope
from caveat.core.syntax.languages import of_file

# Shares of the replays. Were all from top to bottom, no place above the cursor would ever be offered.
_SHUFFLED, _TAKING_OFFERS = 0.25, 0.5
_WRONG_KEPT = 0.25
_PAUSES = 40  # of one commit, on average at most, so that the largest do not decide alone
_COMMITS_JUDGED = 15  # of a project, since the model is slow
_TREES_ALONE = np.array([1, 0, 0, 0], np.float32)
Rows = Iterator[np.ndarray]  # [candidate, input], with whether it was made in a last column


def _walk(project: Project, replay: Replay, preferred: list[Step]) -> Iterator[tuple[Step, History]]:
    """After each step, the caller may put one into `preferred` that the user would be led to."""
    project.check_out(f"{replay.commit}~")
    rng, history = random.Random(replay.commit), History()
    takes_offers = rng.random() < _TAKING_OFFERS
    if rng.random() < _SHUFFLED:
        replay.shuffle(rng)
    while replay.steps:
        step = preferred[0] if preferred and takes_offers else replay.steps[0]
        before = replay.texts[step.path]
        replay.make(step)
        history.record(Revision(step.path, of_file(Path(step.path)), before, replay.texts[step.path]))
        preferred.clear()
        yield step, history


@lru_cache(maxsize=4096)
def _with_words(path: str, text: str) -> tuple[Code, frozenset[str]]:
    return code_of(path, text, of_file(Path(path))), frozenset(WORD.findall(text))


def _search(files: dict[str, tuple[Code, frozenset[str]]], own: str) -> Callable[[str], list[Code]]:
    return cache(lambda word: [code for code, words in files.values() if word in words and code.path != own])


def of_rules(project: Project, replay: Replay) -> Rows:
    files, preferred = dict[str, tuple[Code, frozenset[str]]](), list[Step]()
    rng, share = random.Random(replay.commit), _PAUSES / len(replay.steps)
    for step, history in _walk(project, replay, preferred):
        texts = () if files else ((str(path), text_at(path)) for path in project.files())
        files |= {path: _with_words(path, text) for path, text in texts if len(text) < LONGEST_TEXT}
        files[step.path] = _with_words(step.path, replay.texts[step.path])
        situation = Situation(files[step.path][0], step.cursor, history.edits, _search(files, step.path))
        if rng.random() < share and (found := candidates(situation)):
            rows, made = features_of(found, situation), [replay.step_for(one.site.proposal) for one in found]
            yield np.column_stack([table_of(rows), np.array([one is not None for one in made])])
            nearest = sorted(
                zip(rows, made, strict=True),
                key=lambda pair: (pair[0]["best_age"], pair[0]["distance"] < 0, pair[0]["distance"]),
            )
            preferred += (one for _, one in nearest if one)


def _guessed(engine: Engine, project: Project, replay: Replay, checked: bool) -> Iterator[list[Guess]]:
    """At each pause, those that are new. With `checked`, only after an edit that must be followed."""
    preferred, edited, seen, is_indexed = list[Step](), dict[str, str](), set[object](), False
    for step, history in _walk(project, replay, preferred):
        others, language = (
            tuple(one for one in edited.items() if one[0] != step.path),
            of_file(Path(step.path)),
        )
        text = edited[step.path] = replay.texts[step.path]
        lessons = lessons_of(history.edits[-3:]) if checked else ()
        if checked and not any(one.must_be_followed for one in lessons):
            continue
        scope = Scope(step.path, str(project.root), True, (), others, history.edits)
        is_indexed = is_indexed or bool(engine.projects.project(scope, language, wait=True))
        origin = Origin(step.path, documents=others) if checked else None
        guesses = engine.guess_edits(
            NextEditRequest(text, step.cursor, language, scope, origin), Refusals(), warn
        )
        preferred += filter(None, (replay.step_for(one.site.proposal) for one in guesses))
        guesses = [one for one in guesses if one.is_confirmed == checked and not one.lacks_a_value]
        yield [one for one in guesses if one.site.proposal._replace(row=0) not in seen]
        seen |= {one.site.proposal._replace(row=0) for one in guesses}


def of_preferences(engine: Engine, project: Project, replay: Replay) -> Rows:
    for guesses in _guessed(engine, project, replay, checked=False):
        for one in engine.judge_edits(guesses, ModelOptions()):
            yield np.append(
                with_preference(one.log_odds, one.preference), replay.step_for(one.site.proposal) is not None
            )


def of_follow_ups(engine: Engine, project: Project, replay: Replay) -> Rows:
    for guesses in _guessed(engine, project, replay, checked=True) if project.language == "python" else ():
        yield from (np.array([replay.step_for(one.site.proposal) is not None]) for one in guesses)


def gathered(
    work: Path, split: str, kind: str, rows_of: Callable[[Project, Replay], Rows], commits: int = 0
) -> np.ndarray:
    parts = []
    for project in listed_in(PROJECTS, split, work):
        if not (kept := work / kind / f"{project.name}.npy").exists():
            rows = [
                row
                for replay in replays(project, commits or project.commits)
                for row in rows_of(project, replay)
            ]
            kept.parent.mkdir(exist_ok=True)
            np.save(kept, np.vstack(rows or [np.zeros((0, 1))]).astype(np.float32))
        parts.append(np.load(kept))
    return np.vstack([part for part in parts if len(part)])


def fit_trees(rows: np.ndarray) -> dict[str, np.ndarray]:
    made = rows[:, -1] > 0
    kept = made | (np.random.default_rng(0).random(len(made)) < _WRONG_KEPT)
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=600,
        max_leaf_nodes=12,
        min_samples_leaf=200,
        l2_regularization=10,
        max_features=0.15,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    ).fit(rows[kept, :-1], made[kept], sample_weight=np.where(made, 1, 1 / _WRONG_KEPT)[kept])
    each = [tree.nodes for (tree,) in trees._predictors]
    roots, nodes = np.cumsum([0, *map(len, each)])[:-1], np.concatenate(each)
    starts, own = np.repeat(roots, list(map(len, each))), np.arange(len(nodes))
    return {
        "roots": roots.astype(np.int32),
        "feature": nodes["feature_idx"].astype(np.int16),
        "threshold": nodes["num_threshold"].astype(np.float32),
        "value": nodes["value"].astype(np.float32),
        "bias": trees._baseline_prediction.astype(np.float32).ravel(),
    } | {
        side: np.where(nodes["is_leaf"], own, starts + nodes[side]).astype(np.int32)
        for side in ("left", "right")
    }


def ship(trees: dict[str, np.ndarray], regression: np.ndarray, confirmed: float) -> None:
    more = {"regression": regression.astype(np.float32), "confirmed": np.array([confirmed], np.float32)}
    WEIGHTS.write_bytes(save(trees | more))
    shipped_detector.cache_clear()


def main(work: Path) -> None:
    rows = gathered(work, "rules", "candidates", of_rules)
    ship(fit_trees(rows), _TREES_ALONE, 0)
    with closing(CheckerPool()) as pool:
        engine = Engine(warn, pool)
        judged = gathered(
            work, "development", "preferences", partial(of_preferences, engine), _COMMITS_JUDGED
        )
        confirmed = gathered(work, "rules", "follow-ups", partial(of_follow_ups, engine))
    regression = LogisticRegression(fit_intercept=False).fit(judged[:, :-1], judged[:, -1]).coef_[0]
    rows = np.vstack([rows, gathered(work, "development", "candidates", of_rules)])
    ship(fit_trees(rows), regression, float(confirmed.mean()))
    warn(f"{confirmed.sum():.0f} of {len(confirmed)} edits that the checker confirmed were made")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
