import json
import subprocess
import sys

from click.testing import CliRunner

from chasles.cli import chasles
from chasles.lab import faulty


def test_json_without_any_optional_package():
    blocked = "dict.fromkeys(['plotly', 'flask', 'scipy', 'torch', 'jax', 'rosbags'])"
    code = f"import sys; sys.modules.update({blocked}); from chasles.cli import main; main()"
    printed = subprocess.check_output([sys.executable, "-c", code, "lab", "--json"])
    experiments = json.loads(printed)["experiments"]
    assert [each["passed"] for each in experiments] == [True] * 6
    assert all(each["predicted"].keys() == each["measured"].keys() for each in experiments)


def test_a_failed_prediction_sets_the_exit_status(monkeypatch):
    monkeypatch.setattr(faulty, "log_of_matrix", lambda matrix: matrix[0])
    result = CliRunner().invoke(chasles, "lab")
    assert result.exit_code == 1
    assert "Half turn: FAILED" in result.stdout
    assert "5 of 6 experiments passed" in result.stdout
