"""Pages with sliders, served to a browser on this computer. Python computes every number."""

try:
    import flask  # noqa: F401
except ModuleNotFoundError as error:
    message = 'the explorer needs an extra: pip install ".[plot]" in a clone'
    raise ModuleNotFoundError(message) from error

from .app import create_app, create_server

__all__ = ["create_app", "create_server"]
