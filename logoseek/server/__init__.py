"""The HTTP service and its web page. It needs the `server` extra, and only an index's public calls."""

from importlib.util import find_spec

from logoseek.errors import UsageError

if not all(map(find_spec, ("fastapi", "uvicorn", "httptools", "python_multipart", "prometheus_client"))):
    raise UsageError("the service needs the server extra: pip install '.[server]'")

from logoseek.server.app import create_app
from logoseek.server.run import serve
from logoseek.server.settings import Settings

__all__ = ["Settings", "create_app", "serve"]
