"""The explorer's server, for tests and benchmarks."""

import threading
from contextlib import contextmanager


@contextmanager
def serving():
    """Run the explorer in a thread, and give its address."""
    from chasles.explorer import create_server

    server = create_server()
    thread = threading.Thread(target=server.serve_forever, daemon=True)
    thread.start()
    try:
        yield f"http://{server.host}:{server.port}"
    finally:
        server.shutdown()
        thread.join()
