"""`python -m trainer`: its options. The work is in `_cli`, which needs an extra."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from streamer.errors import exit_status, needs

_RECIPES = sorted(path.stem for path in Path(__file__).with_name("recipes").glob("*.toml"))


def whole_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def _parser() -> tuple[argparse.ArgumentParser, set[str]]:
    top = argparse.ArgumentParser(
        prog="python -m trainer", description="Train and evaluate graders. Without a command: train."
    )
    commands = top.add_subparsers(dest="command", required=True)
    data, out, folds, model, recipe = (argparse.ArgumentParser(add_help=False) for _ in range(5))
    data.add_argument(
        "--data",
        type=Path,
        required=True,
        help="LIMUC, HyperKvasir, GastroVision, a folder per grade, or a table of file, grade and patient",
    )
    out.add_argument("--out", type=Path, required=True, metavar="DIR")
    folds.add_argument("--folds", type=whole_numbers, metavar="0,1", help="only these folds (default: all)")
    model.add_argument("--model", default="default", metavar="BUNDLE")
    recipe.add_argument(
        "--recipe",
        default="default",
        help=f"{', '.join(_RECIPES)}, or a TOML file",
    )
    recipe.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe, such as loss.alpha=6"
    )
    recipe.add_argument("--fold-lists", type=Path, metavar="DIR", help="LIMUC's fold_K/train.json and val.json")
    recipe.add_argument(
        "--photographs", type=Path, metavar="DIR", help="pictures of anything but the bowel, to train a gate"
    )
    recipe.add_argument(
        "--workers", type=int, help="data-loading processes (default: one a core with a GPU, else none)"
    )

    command = commands.add_parser(
        "train", parents=[data, out, recipe, folds], help="train folds and make a bundle; run it again to resume"
    )
    command.add_argument("--no-bundle", dest="bundle", action="store_false", help="only train and evaluate the folds")
    command = commands.add_parser(
        "sweep", parents=[data, out, recipe, folds], help="CDW-CE over several values of alpha"
    )
    command.add_argument("--alphas", type=numbers, default=list(range(1, 11)), metavar="1,2")
    commands.add_parser("adapt", parents=[data, out, model], help="fit a bundle to a site's graded stills or videos")
    commands.add_parser("evaluate", parents=[data, out, model], help="a bundle's figures and readable share on stills")
    commands.add_parser("report", parents=[out, folds], help="a run's figures on some of its folds").add_argument(
        "run", type=Path
    )
    commands.add_parser("compare", help="Wilcoxon tests of two runs").add_argument(
        "runs", type=Path, nargs=2, metavar="RUN"
    )
    command = commands.add_parser(
        "simulate", parents=[folds], help="test the procedure rule on a run's held-out predictions"
    )
    command.add_argument("run", type=Path)
    command.add_argument("--repeats", type=int, default=200, help="procedures per case and length")
    command = commands.add_parser("explain", parents=[out, model], help="Grad-CAM per stage, and PHF³'s fusion maps")
    command.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    command.add_argument("--grade", type=int, choices=range(4), help="default: the model's")
    return top, set(commands.choices)


def main(argv: Sequence[str] | None = None) -> int:
    parser, names = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = parser.parse_args(words if not words or words[0] in {*names, "-h", "--help"} else ["train", *words])

    def run() -> None:
        trains = arguments.command in ("train", "sweep", "adapt", "explain")
        with needs("train" if trains else "evaluate"):
            getattr(import_module(f"trainer._cli.{'learning' if trains else 'figures'}"), arguments.command)(arguments)

    return exit_status(run)


if __name__ == "__main__":
    sys.exit(main())
