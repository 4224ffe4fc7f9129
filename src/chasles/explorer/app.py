"""The Flask application, and its server. It keeps no state: an answer depends on its address."""

from __future__ import annotations

import socket
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlencode

import numpy as np
import orjson
from flask import Flask, Response, abort, render_template, request, send_file
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from ..plot import turntable
from ..plot.layouts import CONFIG
from .page import Page
from .pages import PAGES
from .state import replay

_LOOPBACK = "127.0.0.1"


def _page(name: str) -> Page:
    return next((page for page in PAGES if page.name == name), None) or abort(404)


def _show_page(name: str = PAGES[0].name) -> str:
    return render_template("page.html", page=_page(name), pages=PAGES, plotly_config=CONFIG)


def _answer(name: str) -> Response:
    """Return, as JSON, all that a page shows for the edits in the query."""
    page = _page(name)
    # Flask's own `args` would lose the order of a name's repeats among the others.
    query = request.query_string.decode(errors="replace")
    state = replay(page, parse_qsl(query, keep_blank_values=True))
    view = page.view(state.values)
    hand_over = turntable.without_plotlys_turntable
    answer = {
        "query": urlencode(state.edits),
        "texts": state.texts,
        "sliders": {k: state.values[k] for k, c in page.controls.items() if c.kind == "slider"},
        "entered": state.entered,
        "errors": state.errors,
        **view._asdict(),
        "figures": [each | {"layout": hand_over(each["layout"])} for each in view.figures],
    }
    body = orjson.dumps(answer, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, mimetype="application/json", headers={"Cache-Control": "no-store"})


def _plotly_script() -> Response:
    return send_file(str(files("plotly") / "package_data" / "plotly.min.js"))


def _turntable_script() -> Response:
    return send_file(str(turntable.SCRIPT))


def create_app() -> Flask:
    """Return the explorer as a WSGI application, with each page's formulas already compiled.

    `/NAME` is a page, and `/NAME.json` what it shows.

    >>> client = create_app().test_client()
    >>> client.get("/converter.json?xyzw=0 0 1 1").json["texts"]["euler"]
    '90  0  0'
    """
    app = Flask(__name__)
    # A website could otherwise reach the server by pointing its own name at this computer.
    app.config["TRUSTED_HOSTS"] = [_LOOPBACK, "localhost"]
    app.add_url_rule("/", view_func=_show_page)
    app.add_url_rule("/<name>", view_func=_show_page)
    app.add_url_rule("/<name>.json", view_func=_answer)
    app.add_url_rule("/plotly.min.js", view_func=_plotly_script)
    app.add_url_rule("/turntable.js", view_func=_turntable_script)
    for page in PAGES:
        # Entering every control once compiles what its first edit would wait for.
        start = replay(page, [])
        page.view(replay(page, [*start.edits, *start.texts.items()]).values)
    return app


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *args: Any, **kwargs: Any) -> None:
        """A slider makes dozens of requests a second."""


def create_server(port: int = 0) -> BaseWSGIServer:
    """Listen on loopback, at any free port for 0. Call `serve_forever` on the result.

    >>> with create_server() as server:
    ...     server.host
    '127.0.0.1'
    """
    # Bound here, because Werkzeug would end the process if the port were taken.
    with socket.create_server((_LOOPBACK, port)) as listener:
        return make_server(
            _LOOPBACK,
            listener.getsockname()[1],
            create_app(),
            threaded=True,
            request_handler=_QuietHandler,
            fd=listener.fileno(),
        )
