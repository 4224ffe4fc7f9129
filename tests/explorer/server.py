"""The explorer's server, for tests and benchmarks."""

import threading
from contextlib import contextmanager

from chasles.explorer import create_server


@contextmanager
def serving(port=0):
    """Run the explorer in a thread, and give its address."""
    server = create_server(port)
    thread = threading.Thread(target=server.serve_forever, args=[0.02], daemon=True)
    thread.start()
    try:
        yield f"http://{server.host}:{server.port}"
    finally:
        server.shutdown()
        thread.join()
