import re
import socket
import subprocess
import sys
from http.client import HTTPConnection

from click.testing import CliRunner

from chasles.cli import chasles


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


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys; sys.modules['flask'] = None; from chasles.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "explore"], capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[plot]"' in done.stderr
