"""The HTTP service and its web page. It needs the `server` extra, and only an index's public calls."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from logoseek.errors import UsageError

if not all(map(find_spec, ("fastapi", "uvicorn", "httptools", "python_multipart", "prometheus_client"))):
    raise UsageError("the service needs the server extra: pip install '.[server]'")

if TYPE_CHECKING:
    from logoseek.server.app import create_app
    from logoseek.server.run import serve
    from logoseek.server.settings import Settings

__all__ = ["Settings", "create_app", "serve"]
_MODULES = {"Settings": "settings", "create_app": "app", "serve": "run"}


def __getattr__(name: str) -> Any:
    """The workers that read uploads are spared the import of FastAPI."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
