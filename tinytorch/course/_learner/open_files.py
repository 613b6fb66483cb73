"""Runs in JupyterLab's server, which otherwise knows nothing of an open file that has no kernel."""

import json
from typing import Any

from jupyter_server.base.handlers import APIHandler, JupyterHandler
from tornado import web, websocket

_shown: dict[object, list[str]] = {}  # the paths that each page has open


class _Page(JupyterHandler, websocket.WebSocketHandler):
    """A page reports over a socket, so its files count as closed as soon as the browser is."""

    async def get(self) -> None:
        if not self.current_user:
            raise web.HTTPError(403)
        await super().get()

    def on_message(self, message: str | bytes) -> None:
        _shown[self] = json.loads(message)

    def on_close(self) -> None:
        _shown.pop(self, None)


class _Listing(APIHandler):
    @web.authenticated
    def get(self) -> None:
        self.finish(json.dumps([{"path": path} for paths in _shown.values() for path in paths]))


def _load_jupyter_server_extension(server: Any) -> None:
    url = f"{server.base_url}tinytorch"
    server.web_app.add_handlers(".*$", [(f"{url}/page", _Page), (f"{url}/open", _Listing)])
    server.web_app.settings.setdefault("page_config_data", {})["tinytorchPage"] = "tinytorch/page"
