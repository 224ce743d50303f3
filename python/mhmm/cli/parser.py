"""The commands and their options. A command is the function of its name in its `module`."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import mhmm
from mhmm.cli import values
from mhmm.files.formats import STANDARD_STREAM

_FILES = (
    "CSV or TSV (also .gz, or - for standard input), Parquet or a folder of it, .npy, .npz, .mat"
)
_EXAMPLE = """example:
  mhmm fit train.csv --by id --time t --states 3 -o model.json
  mhmm score -m model.json test.csv --by id --time t

Each command has its own --help."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mhmm: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mhmm",
        description="Hidden Markov models with Gaussian-mixture emissions.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mhmm {mhmm.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module, add_options, summary in (
        ("fit", "training", _fit, "train a model and save it"),
        ("score", "inference", _score, "write each sequence's log-likelihood"),
        ("decode", "inference", _decode, "write each frame's state on the likeliest path"),
        ("sample", "models", _sample, "draw data from a model"),
        ("select", "training", _select, "fit models of several sizes and rank them"),
        ("show", "models", _one_model, "print a model"),
        ("plot", "pictures", _plot, "draw a model, or data by state"),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        command.set_defaults(module=module)
        add_options(command)
    return parser


def _fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    start = parser.add_mutually_exclusive_group(required=True).add_argument
    start("--states", type=values.positive, metavar="Q", help="the number of states")
    start("--init", type=Path, metavar="MODEL", help="go on from this model, with no search")
    add("-o", "--output", type=Path, metavar="MODEL", required=True, help="the JSON file to write")
    add("--mix", type=values.counts, metavar="M", help="components per state: 3, or 1,3,2 (1)")
    add("--covariance", choices=values.COVARIANCES, help="(full, or that of --init)")
    add("--fixed", type=values.names, metavar="NAMES", help="parts to keep, as in start,means")
    add("--checkpoint", type=Path, metavar="FILE", help="save each iteration here, and resume")
    add("--plot", type=Path, metavar="IMAGE", help="also draw the convergence")
    _training(parser)
    _data(parser)
    _running(parser, large=True)


def _select(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--states", type=values.counts, metavar="LIST", required=True, help="as in 2,3,8 or 2-5")
    add("--mix", type=values.counts, metavar="LIST", help="components per state (1)")
    add("--covariance", type=values.covariances, metavar="LIST", help="as in diag,full (full)")
    add("--criterion", choices=("bic", "aic", "cv"), default="bic", help="what to rank by (bic)")
    add("--save", type=Path, metavar="MODEL", help="save the best model")
    add("--plot", type=Path, metavar="IMAGE", help="also draw the ranking")
    _table_output(parser)
    _training(parser)
    _data(parser)
    _running(parser)


def _score(parser: argparse.ArgumentParser) -> None:
    _model(parser, action="append", help="repeat it for a column per model, and the best")
    _table_output(parser)
    _data(parser)
    _running(parser, large=True)


def _decode(parser: argparse.ArgumentParser) -> None:
    _model(parser)
    flag: dict[str, Any] = {"action": "store_true"}
    add = parser.add_argument
    add("--posteriors", **flag, help="add p0, p1...: the states' probabilities")
    add("--causal", **flag, help="use no later frames: the state is then the likeliest so far")
    add("--frame-scores", **flag, help="add log p(frame | earlier frames), low for anomalies")
    _table_output(parser)
    _data(parser)
    _running(parser)


def _sample(parser: argparse.ArgumentParser) -> None:
    _one_model(parser)
    add = parser.add_argument
    add("-n", "--frames", type=values.positive, default=100, metavar="T", help="per sequence (100)")
    add("--sequences", type=values.positive, metavar="N", help="draw this many, with an id column")
    add("--with-states", action="store_true", help="add the hidden states")
    add("--seed", type=values.whole, metavar="N", help="(a fresh one)")
    _table_output(parser)


def _plot(parser: argparse.ArgumentParser) -> None:
    _model(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="IMAGE", required=True, help=".png, .svg or .pdf")
    kinds = ("states", "posteriors", "densities", "transitions")
    add("--kind", choices=kinds, help="(states, or without data transitions)")
    add("--sequence", metavar="ID", help="the one to draw (all, end to end)")
    add("--features", type=values.names, metavar="NAMES", help="the ones to draw (the first)")
    _data(parser, n_files="*")
    _running(parser, precision=False)


def _model(parser: argparse.ArgumentParser, **settings: Any) -> None:
    settings.setdefault("help", "a file that fit wrote")
    parser.add_argument("-m", "--model", type=Path, required=True, **settings)


def _one_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("path", nargs="?", type=Path, metavar="MODEL", help="a file that fit wrote")
    add("-m", "--model", type=Path, help="the same, as the other commands take it")


def _table_output(parser: argparse.ArgumentParser) -> None:
    text = ".csv, .tsv, .csv.gz or .parquet (CSV on standard output)"
    parser.add_argument(
        "-o", "--output", type=Path, default=STANDARD_STREAM, metavar="FILE", help=text
    )


def _training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--topology", choices=("ergodic", "left-right"), help="(ergodic)")
    add("--method", choices=("baum-welch", "viterbi"), help="(baum-welch)")
    add("--max-iter", type=values.whole, metavar="N", help="the most updates (enough to converge)")
    add("--tol", type=values.tolerance, metavar="X", help="stop below this gain per frame")
    add("--starts", type=values.positive, metavar="N", help="how many starts the search tries")
    add("--seed", type=values.whole, metavar="N", help="of the search (always the same)")
    add("--no-regularize", action="store_true", help="textbook EM, which may collapse")


def _data(parser: argparse.ArgumentParser, n_files: str = "+") -> None:
    parser.add_argument("files", nargs=n_files, type=Path, metavar="FILE", help=_FILES)
    add = parser.add_argument_group("data").add_argument
    add("--by", metavar="COLUMN", help="the sequence id (each file is one sequence)")
    add("--time", metavar="COLUMN", help="what orders a sequence's rows (the files' order)")
    text = "the features, as in x,y (the model's, or all columns of numbers)"
    add("--columns", type=values.names, action="extend", metavar="NAMES", help=text)
    add("--variable", metavar="NAME", help="the array to read from an .npz or .mat file")
    add = parser.add_argument_group("text files, where a message asks for it").add_argument
    add("--delimiter", type=values.delimiter, metavar="C", help="a character, tab or space")
    add("--decimal", type=values.decimal_mark, metavar="MARK", help="point or comma")
    add("--encoding", type=values.encoding, default="utf-8", metavar="NAME", help="(utf-8)")
    add("--skip", type=values.whole, default=0, metavar="N", help="lines to ignore at the top")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--time-format", metavar="FORMAT", help="as in %%d/%%m/%%Y")


def _running(
    parser: argparse.ArgumentParser, *, large: bool = False, precision: bool = True
) -> None:
    add = parser.add_argument_group("running").add_argument
    add("-q", "--quiet", action="store_true", help="write only warnings and errors to stderr")
    add("--threads", type=values.positive, metavar="N", help="(all cores)")
    if precision:
        add("--precision", choices=("float64", "float32"), default="float64", help="(float64)")
    if large:
        place = parser.add_mutually_exclusive_group().add_argument
        place("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
        place("--in-memory", action="store_true", help="load all the data, however large")
