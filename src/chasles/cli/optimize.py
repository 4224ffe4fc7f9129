"""`chasles optimize`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..io.output import check_output
from .display import long_work, show_result
from .options import force_option, json_option

_MOST_NAMED = 10


@click.command()
@click.argument("source", metavar="GRAPH")
@click.argument("path", metavar="OUT")
@click.option(
    "--loss",
    type=click.Choice(["huber", "cauchy", "geman-mcclure", "graduated"]),
    help="Resist false loop closures. Graduated finds and drops them. Default: least squares.",
)
@click.option(
    "--threshold",
    type=float,
    metavar="SIGMAS",
    help="Where an edge is an outlier. Default: what one sound edge in a thousand exceeds.",
)
@click.option("--from-guess", is_flag=True, help="Start from the file's own vertices.")
@click.option(
    "--convention",
    type=click.Choice(["g2o", "gtsam"]),
    default="g2o",
    show_default=True,
    help="Whose information the file holds. In space, GTSAM weighs rotations four times as much.",
)
@click.option("--max-iterations", type=click.IntRange(1), default=200, show_default=True)
@click.option("--page", metavar="HTML", help="Draw the graph before and after.")
@json_option
@force_option
def optimize(
    source: str,
    path: str,
    loss: Any,
    threshold: float | None,
    from_guess: bool,
    convention: Any,
    max_iterations: int,
    page: str | None,
    as_json: bool,
    force: bool,
) -> None:
    """Solve the pose graph in the g2o file GRAPH, and write it with its new vertices to OUT.

    The exit status is 1 if the search did not converge, or if false loop closures seem to have won.

    \b
    Examples:
      chasles optimize map.g2o solved.g2o
      chasles optimize map.g2o solved.g2o --loss graduated --page map.html
    """
    from ..io.g2o import read_g2o

    if Path(path).suffix.lower() != ".g2o":
        raise click.UsageError(f"{path}: the graph is written as g2o, so the name must end in .g2o")
    check_output(path, force)
    if page is not None:
        from .. import plot
        from ..plot.page import check_page_path

        check_page_path(page, force)
    with long_work() as notes:
        graph = read_g2o(source, convention=convention)
        if from_guess and graph.guess is None:
            raise click.UsageError(f"--from-guess needs vertices, and {source} has none")
        start = graph.guess if from_guess else None
        found = graph.optimize(start, loss, threshold=threshold, max_iterations=max_iterations)
        graph.write(path, found.poses, convention=convention, force=force)
        if page is not None:
            plot.save(plot.pose_graph(found, title=Path(source).name), page, force=force)
    result: dict[str, Any] = {
        "file": path,
        "group": type(found.poses).__name__,
        "nodes": graph.node_count,
        "edges": len(graph.edges),
        "cost_before": None if graph.guess is None else graph.cost(graph.guess),
        "cost": found.cost,
        "loss": loss,
        "iterations": found.iterations,
        "converged": found.converged,
        "outliers": graph.ids[graph.edges[found.outliers]].tolist(),
    }
    show_result(result, notes, as_json, _text(result))
    if not found.converged:
        click.get_current_context().exit(1)


def _text(result: dict[str, Any]) -> str:
    cost, outliers = f"{result['cost']:.6g}", result["outliers"]
    if result["loss"]:
        cost += f" under the {result['loss']} loss"
    elif result["cost_before"] is not None:
        cost += f", from {result['cost_before']:.6g}"
    named = ", ".join(f"{i}-{j}" for i, j in outliers[:_MOST_NAMED])
    more = ", and more that --json lists" if len(outliers) > _MOST_NAMED else ""
    lines = [
        "Graph     {nodes} poses on {group}, {edges} edges".format(**result),
        f"Cost      {cost}",
        f"Search    {'converged' if result['converged'] else 'did not converge'} "
        f"in {result['iterations']} iterations",
        f"Outliers  {len(outliers)}: {named}{more}" if outliers else "Outliers  none",
        f"Wrote {result['file']}",
    ]
    return "\n".join(lines)
