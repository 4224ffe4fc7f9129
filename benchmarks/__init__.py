"""Speed, memory and accuracy, each printed as Markdown. Run them with `make bench`."""

import os

# A first call is timed with its compiling, unless a benchmark says otherwise.
os.environ.setdefault("CHASLES_CACHE_DIR", "")
