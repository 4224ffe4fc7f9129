import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import chasles as ch
from chasles.cli import chasles
from tests.support.backends import assert_close
from tests.support.graphs import generated, with_false_closures


@pytest.fixture
def graph(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    graph = with_false_closures(generated(ch.SE2, 60, rng, noise=0.005)[0], 2, rng)
    graph.write("in.g2o", ch.SE2.identity(60))
    return graph


def run(*words):
    return CliRunner().invoke(chasles, ["optimize", "in.g2o", *words])


def test_writes_the_solution_and_names_the_false_closures(graph):
    result = json.loads(run("out.g2o", "--loss", "graduated", "--json", "--page", "a.html").stdout)
    found = graph.optimize(loss="graduated")
    assert result["outliers"] == graph.edges[found.outliers].tolist()
    assert result["outliers"][-2:] == graph.edges[-2:].tolist()
    written = ch.read_g2o("out.g2o")
    assert_close(written.guess, found.poses, 1e-6)
    assert_close(written.measured, graph.measured)
    assert "outliers" in Path("a.html").read_text()
    text = run("out.g2o", "--loss", "graduated", "--force").stdout
    assert "{}-{}".format(*graph.edges[-1]) in text


@pytest.mark.usefixtures("graph")
def test_a_search_that_did_not_converge_has_status_1():
    done = run("out.g2o", "--from-guess", "--max-iterations", "1")
    assert done.exit_code == 1
    assert "did not converge" in done.stdout


@pytest.mark.usefixtures("graph")
def test_refuses_before_it_writes():
    assert "must end in .g2o" in run("out.tum").stderr
    assert isinstance(run("in.g2o").exception, FileExistsError)
    assert "must end in .html" in str(run("out.g2o", "--page", "a.png").exception)
    assert [path.name for path in Path().iterdir()] == ["in.g2o"]
