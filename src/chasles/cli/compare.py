"""`chasles compare`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..trajectories import comparison
from ..trajectories.alignment import ALIGNMENTS
from .display import long_work, show_result
from .options import Reading, force_option, json_option, reading_options
from .scores import STATISTICS, Score, Wanted, side_by_side
from .tabulating import STYLES, as_html, as_text

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _spans(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> Any:
    """Gather the numbers of an option that may be repeated, and may list several."""
    words = [word for text in lists for word in text.split(",")]
    positive = click.FloatRange(min=0, min_open=True)
    return tuple(dict.fromkeys(positive(word, option, context) for word in words))


def _choice(flag: str, choices: Any, help: str) -> _Decorator:
    first, *_ = choices
    return click.option(
        flag, type=click.Choice(list(choices)), default=first, show_default=True, help=help
    )


def _list(*names: str, help: str) -> _Decorator:
    return click.option(*names, multiple=True, callback=_spans, metavar="LIST", help=help)


@click.command()
@click.argument("files", nargs=-1, metavar="ESTIMATE... REFERENCE")
@click.option("--scale", is_flag=True, help="Fit a scale too, as for a single camera.")
@_choice(
    "--align",
    ALIGNMENTS,
    "Fit all the positions, do so by a turn about z and a shift (for an estimate with an IMU), "
    "match the first pair, or leave the estimate as it is.",
)
@click.option("--align-pairs", type=int, metavar="N", help="Fit only the first N pairs.")
@click.option(
    "--pair-by",
    type=click.Choice(comparison.PAIRINGS),
    help="Default: by the images' names, or else by times, or else in order.",
)
@click.option(
    "--max-difference",
    default=0.01,
    show_default=True,
    metavar="SECONDS",
    help="How far apart the times of a pair may be.",
)
@click.option("--interpolate", is_flag=True, help="Take the reference at the estimate's times.")
@click.option(
    "--max-gap", type=float, metavar="SECONDS", help="Interpolate across steps this long."
)
@click.option("--offset", default=0.0, metavar="SECONDS", help="Add this to the estimate's times.")
@click.option(
    "--step",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take relative errors over this many pairs. Default: 1.",
)
@_list("--distance", "distances", help="Take them over these lengths of path, such as 10,50.")
@_list("--seconds", help="Take them over these times.")
@_choice("--pairs", ("all", "consecutive"), "Start a segment at every pair, or at the last's end.")
@_choice("--along", ("reference", "estimate"), "On whose path --distance is measured.")
@click.option(
    "--tolerance",
    default=0.1,
    show_default=True,
    metavar="SHARE",
    help="How far a segment may be from its distance or time.",
)
@click.option("--per-distance", is_flag=True, help="Give errors in % of --distance, and deg/100 m.")
@click.option("--kitti", is_flag=True, help="Add the KITTI benchmark's drift, over 100 to 800 m.")
@_list("--kitti-lengths", help="Add that drift over these lengths instead.")
@click.option("--table", type=click.Choice(list(STYLES)), help="Print one row for each estimate.")
@_choice("--statistic", STATISTICS, "What such a row shows of each error.")
@click.option("--summary", is_flag=True, help="Add the mean, median and std of the rows.")
@click.option(
    "--digits",
    type=click.IntRange(0, 17),
    default=6,
    metavar="N",
    help="The decimals to print. Default: 6. A CSV has them all.",
)
@click.option("--page", metavar="OUT.html", help="Also draw the errors on a web page.")
@json_option
@force_option
@reading_options()
@reading_options("reference")
def compare(
    files: tuple[str, ...],
    offset: float,
    table: str | None,
    statistic: str,
    summary: bool,
    digits: int,
    page: str | None,
    as_json: bool,
    force: bool,
    reading: Reading,
    reference_reading: Reading,
    **settings: Any,
) -> None:
    """Measure the errors of each ESTIMATE against one REFERENCE, which comes last.

    The two are paired by their images' names, or else by time or in order, and then aligned.
    The options for reading apply to the estimates. For the reference they start with --reference-,
    as in --reference-topic. A reference without rotations, as from GPS, gives position errors only.

    \b
    Examples:
      chasles compare slam.txt groundtruth.txt --scale
      chasles compare vio.txt groundtruth.csv --align yaw --distance 10,20 --page errors.html
      chasles compare runs/*.txt 00.txt --kitti --table latex --digits 2
      chasles compare run.mcap run.mcap --topic /odom --reference-topic /amcl_pose --json
    """
    if len(files) < 2:
        raise click.UsageError("give at least one ESTIMATE, and then the REFERENCE")
    estimates, reference = files[:-1], files[-1]
    if as_json and (table or summary):
        raise click.UsageError("--json gives every figure: leave out --table and --summary")
    wanted, names = _wanted(settings), _names(estimates)
    if page is not None:
        _check_page(page, force, files)
    scores, drawn = {}, {}
    with long_work() as notes:
        theirs = reference_reading.read(reference, or_positions=True)
        for name, file in names.items():
            ours = reading.read(file)
            try:
                shifted = ours.shifted(offset) if offset else ours
                found = comparison.compare(shifted, theirs, **settings)
                scores[name] = Score(found, wanted, settings["scale"])
            except ValueError as error:
                raise ValueError(f"{file}: {error}" if len(names) > 1 else error) from None
            notes += [f"{file}: {hint}" for hint in _hints(found)]
            if page is not None:
                drawn[name] = found
        rows = side_by_side(scores, statistic, summary)
        if page is not None:
            from .. import plot

            figures = plot.errors(drawn, distances=wanted.distances or None, **wanted.segments)
            title = f"Errors against {click.format_filename(reference)}"
            plot.save(figures, page, title=title, preface=as_html(rows, digits), force=force)
    if len(names) > 1:
        # A pattern that matches only estimates would make a reference of the last, unnoticed.
        notes.append(f"the reference is {reference}")
    runs = [{"file": file, **scores[name].as_json} for name, file in names.items()]
    if len(runs) > 1 or table or summary or statistic != "rmse":
        text = STYLES[table or "text"](rows, digits)
    else:
        (score,) = scores.values()
        lines = [
            f"{score.pairs} pairs, of {len(ours)} estimated and {len(theirs)} reference samples"
        ]
        lines += [f"{what.label(None)} {x:.{digits}f}" for what, x in score.figures.items()]
        text = "\n".join([*lines, as_text(score.in_full(), digits)])
    show_result(runs[0] if len(runs) == 1 else {"runs": runs}, notes, as_json, text)


def _hints(found: comparison.Comparison) -> Iterator[str]:
    """Explain figures that say more about the files than about the estimate."""
    angles, nees = found.errors.angle, found.nees
    if angles is not None and np.median(angles) > np.radians(20):
        yield (
            "half the orientations are off by over 20 deg: chasles audit with --reference looks "
            "for a wrong convention, and chasles calibrate for another frame on the body"
        )
    if nees is not None and np.isinf(nees).any():
        yield "the NEES is infinite, as the covariances are zero along a direction with an error"


def _wanted(settings: dict[str, Any]) -> Wanted:
    """Take out the settings that say what to measure, and leave those of `compare`."""
    kitti = comparison.KITTI_LENGTHS * settings.pop("kitti")
    wanted = Wanted(
        **{name: settings.pop(name) for name in ("step", "distances", "seconds", "per_distance")},
        kitti_lengths=settings.pop("kitti_lengths") or kitti,
        segments={name: settings.pop(name) for name in ("pairs", "along", "tolerance")},
    )
    if wanted.per_distance and not wanted.distances:
        raise click.UsageError("--per-distance needs --distance")
    return wanted


def _names(files: tuple[str, ...]) -> dict[str, str]:
    """Name each run by its path, less the folders that all share, and less a shared suffix."""
    paths = [Path(os.path.abspath(file)) for file in files]
    if len(set(paths)) < len(paths):
        twice = next(file for file, path in zip(files, paths, strict=True) if paths.count(path) > 1)
        raise click.UsageError(f"{twice} is given twice as an estimate")
    folder = os.path.commonpath([path.parent for path in paths])
    paths = [path.relative_to(folder) for path in paths]
    if len({path.suffix for path in paths}) == 1:
        paths = [path.with_suffix("") for path in paths]
    return dict(zip(map(str, paths), files, strict=True))


def _check_page(page: str, force: bool, inputs: tuple[str, ...]) -> None:
    from ..plot.page import check_page_path

    if Path(page).resolve() in {Path(path).resolve() for path in inputs}:
        raise click.UsageError(f"{page} is also an input: name another file with --page")
    check_page_path(page, force)
