"""Split data so that no patient is on both sides."""

import warnings

from sklearn.model_selection import StratifiedGroupKFold

from streamer.errors import GraderError

from .stills import Data, Fold, Still, group_of


def make_folds(data: Data, count: int, seed: int) -> dict[int, Fold]:
    """The data's own folds, or new ones, checked for leaks either way."""
    folds = data.folds or _split(data.stills, count, seed)
    for k, fold in folds.items():
        if not fold.train or not fold.validation:
            raise GraderError(f"fold {k} of {data.name} leaves nothing to train or to validate on")
        _check_apart(fold.train, fold.validation, f"training and validation of fold {k}")
    _check_apart(data.stills, data.test, "the training and test sets")
    return folds


def _split(stills: list[Still], count: int, seed: int) -> dict[int, Fold]:
    groups = list(map(group_of, stills))
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare grade may miss a fold
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
            splits = list(splitter.split(groups, [int(still.grade) for still in stills], groups))
    except ValueError as error:
        raise GraderError(
            f"{len(stills)} stills of {len(set(groups))} patients are too few for {count} folds"
        ) from error
    return {k: Fold([stills[i] for i in train], [stills[i] for i in held]) for k, (train, held) in enumerate(splits)}


def _check_apart(ours: list[Still], theirs: list[Still], sides: str) -> None:
    def owners(stills: list[Still]) -> set[str]:
        return {f"patient {still.patient}" if still.patient else str(still.path) for still in stills}

    if both := sorted(owners(ours) & owners(theirs)):
        raise GraderError(f"leak: {', '.join(both[:5])} in both {sides}")
