"""What a running JupyterLab holds of a notebook: edits that no file has yet, and a kernel."""

import json
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 5
STOP_SECONDS = 60  # a server gives a busy kernel some time before it kills it
EXTENSION = Path(__file__).with_name("lab") / "tinytorch-lab"
# With these, JupyterLab loads both halves of the course's extension.
LAB_OPTIONS = [
    f"--LabApp.extra_labextensions_path={EXTENSION.parent}",
    "--ServerApp.jpserver_extensions=jupyterlab=True",  # naming any replaces the usual one
    f"--ServerApp.jpserver_extensions={__package__}.open_files=True",
]

Json = dict[str, Any]


def is_open(notebook: Path) -> bool:
    """Ask this user's running servers. False also if none can say, as for an editor of another kind."""
    # A kernel outlives its tab, but then nothing is connected to it. That is all a plain JupyterLab knows.
    kernels = (session["kernel"] or {} for _, session in _about(notebook, "api/sessions"))
    return any(kernel.get("connections") for kernel in kernels) or any(_about(notebook, "tinytorch/open"))


def stop_kernel(notebook: Path) -> bool:
    """Shut down the notebook's kernel, if it has one. Returns whether none is left."""
    for server, session in _about(notebook, "api/sessions"):
        _ask(server, f"api/sessions/{session['id']}", "DELETE", STOP_SECONDS)
    return not any(_about(notebook, "api/sessions"))


def _about(notebook: Path, listing: str) -> Iterator[tuple[Json, Json]]:
    """Each entry of a listing that names the notebook, with the server that it is from."""
    try:
        from jupyter_server.serverapp import list_running_servers
    except ImportError:
        return
    for server in list_running_servers():
        for entry in _ask(server, listing):
            if Path(server["root_dir"], entry["path"]).resolve() == notebook.resolve():
                yield server, entry


def _ask(server: Json, path: str, method: str = "GET", timeout: int = TIMEOUT_SECONDS) -> list[Json]:
    headers = {"Authorization": f"token {server['token']}"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # the token goes to no proxy
    try:
        request = urllib.request.Request(server["url"] + path, headers=headers, method=method)
        with direct.open(request, timeout=timeout) as reply:
            return json.load(reply)
    except (OSError, ValueError):
        return []
