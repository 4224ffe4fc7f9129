import re
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner

from chasles.cli import chasles, main


def test_it_serves_at_the_address_that_it_prints():
    command = [sys.executable, "-m", "chasles", "explore", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1]
            connection = HTTPConnection("127.0.0.1", int(port), timeout=30)
            connection.request("GET", "/")
            page = connection.getresponse().read().decode()
            connection.close()
        finally:
            process.terminate()
    assert "<title>Converter · chasles explorer</title>" in page
    assert all(re.match("/[^/]|data:", link) for link in re.findall(r'(?:src|href)="(.*?)"', page))


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(chasles, f"explore --no-browser --port {port}")
    assert result.exit_code == 2
    assert f"port {port} is in use" in result.stderr


def test_a_missing_extra_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "flask", None)
    for name in [x for x in sys.modules if x.startswith("chasles.explorer")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("chasles.explorer", raising=False)
    monkeypatch.setattr(sys, "argv", ["chasles", "explore", "--no-browser"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert 'pip install ".[plot]"' in capsys.readouterr().err
