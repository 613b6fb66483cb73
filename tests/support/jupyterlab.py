"""Fixtures that drive `tinytorch lab` in Chromium. Any test may ask for `lab`:

def test_something(lab):
    notebook = lab.open("04-graphs.ipynb")          # a fresh copy of a lesson
    notebook = lab.new("import tinytorch", "1 + 1")  # or a notebook of these cells
    notebook.run("1 + 1").get_by_text("2").wait_for()
"""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120  # seconds; the machine may be busy
SETTINGS = {
    # Keep every cell in the page, so that a locator can find it.
    "notebook-extension/tracker": {"windowingMode": "none", "kernelShutdown": True},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
_numbers = itertools.count(1)


def start_server(command, home, cwd=ROOT):
    """Start a command that runs JupyterLab, with its settings under `home`. Returns once it is serving."""
    for name, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    folders = {f"JUPYTER_{kind.upper()}_DIR": str(home / kind) for kind in ("config", "data", "runtime")}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TINYTORCH_")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port", "0", "--expose-app-in-browser"]
    log = home / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*command, *options, "--LabApp.extension_manager=readonly"],
            cwd=cwd,
            env=environment | folders | {"IPYTHONDIR": str(home / "ipython")},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    server = SimpleNamespace(process=process, runtime=home / "runtime")
    deadline = time.monotonic() + PATIENCE
    while not (info := announced(home)):
        if process.poll() is not None or time.monotonic() > deadline:
            stop_server(server)
            pytest.fail(f"JupyterLab did not start:\n{log.read_text(encoding='utf-8', errors='replace')}")
        time.sleep(0.2)
    server.url, server.token, server.folder = info["url"], info["token"], Path(info["root_dir"])
    return server


def announced(home):
    """What a server has written about itself, once it is serving and that file is whole."""
    if "to stop this server" in (home / "server.log").read_text(encoding="utf-8", errors="replace"):
        with contextlib.suppress(StopIteration, ValueError, ConnectionError):
            info = json.loads(next(home.glob("runtime/jpserver-*.json")).read_bytes())
            socket.create_connection(("127.0.0.1", info["port"])).close()  # it announces, and then listens
            return info


def stop_server(server):
    import psutil

    if server.process.poll() is not None:
        return
    children = psutil.Process(server.process.pid).children(recursive=True)
    server.process.terminate()
    try:
        server.process.wait(30)
    except subprocess.TimeoutExpired:
        server.process.kill()
    for child in psutil.wait_procs(children, timeout=1)[1]:
        child.kill()


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    pytest.importorskip("jupyterlab")
    home = tmp_path_factory.mktemp("lab")
    server = start_server([sys.executable, "-m", "tinytorch", "lab", str(home / "my course")], home)
    yield server
    stop_server(server)


def chromium_program():
    names = [os.environ.get("TINYTORCH_CHROMIUM"), "chromium", "chromium-browser"]
    program = next(filter(None, (shutil.which(name) for name in names if name)), None)
    return program or pytest.skip("needs Chromium on PATH, or named by TINYTORCH_CHROMIUM")


# Playwright keeps an event loop running in this thread, which other modules' tests must not inherit.
@pytest.fixture(scope="module")
def chromium():
    program = chromium_program()
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def lab(chromium, lab_server):
    page = chromium.new_page(viewport={"width": 1300, "height": 1000})
    page.set_default_timeout(PATIENCE * 1000)
    session = Lab(page, lab_server)
    yield session
    session.stop_kernels()
    page.close()


class Lab:
    """One browser tab. `page` is Playwright's; `folder` is the learner's work folder."""

    def __init__(self, page, server):
        self.page, self.server, self.folder = page, server, server.folder

    def open(self, name):
        """Open a notebook of the work folder, alone in a new workspace, and wait for its kernel."""
        workspace = f"lab/workspaces/test-{next(_numbers)}"
        self.page.goto(f"{self.server.url}{workspace}/tree/{name}?token={self.server.token}")
        return self.current(name)

    def current(self, name):
        """The notebook that is opening in this tab."""
        self.page.wait_for_function(
            """name => {
                const panel = window.jupyterapp?.shell.currentWidget;
                return panel?.context?.path === name && panel.context.isReady
                    && panel.sessionContext.session?.kernel?.connectionStatus === "connected"
                    && panel.sessionContext.session.kernel.status === "idle";
            }""",
            arg=name,
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
        return Notebook(self, name)

    def new(self, *sources):
        """Open a new notebook with these code cells."""
        from nbformat import v4, write

        name = f"scratch-{next(_numbers)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        write(
            v4.new_notebook(cells=list(map(v4.new_code_cell, sources)), metadata=kernel), self.folder / name
        )
        return self.open(name)

    def _api(self, method, path):
        headers = {"Authorization": f"token {self.server.token}"}
        return self.page.request.fetch(f"{self.server.url}api/{path}", method=method, headers=headers)

    def sessions(self):
        return self._api("GET", "sessions").json()

    def stop_kernels(self):
        for session in self.sessions():
            self._api("DELETE", f"sessions/{session['id']}")


class Notebook:
    """An open notebook. A code cell is named by a piece of its source; the first that holds it is meant."""

    def __init__(self, lab, name):
        self.lab, self.page, self.name = lab, lab.page, name

    def command(self, name):
        """Run one of JupyterLab's commands, and wait until it is done."""
        self.page.evaluate("async name => { await window.jupyterapp.commands.execute(name) }", name)

    def cell(self, text):
        """Select a cell and scroll to it. Returns its locator."""
        index = self.page.evaluate(
            """async text => {
                const notebook = window.jupyterapp.shell.currentWidget.content;
                const index = notebook.widgets.findIndex(
                    cell => cell.model.type === "code" && cell.model.sharedModel.getSource().includes(text));
                if (index >= 0) {
                    notebook.deselectAll();
                    notebook.activeCellIndex = index;
                    await notebook.scrollToItem(index);
                }
                return index;
            }""",
            text,
        )
        assert index >= 0, f"no code cell of {self.name} holds {text!r}"
        panel = self.page.evaluate("window.jupyterapp.shell.currentWidget.id")
        return self.page.locator(f'[id="{panel}"] .jp-Cell').nth(index)

    def output(self, text):
        """The locator of a cell's output."""
        return self.cell(text).locator(".jp-Cell-outputArea")

    def run(self, text):
        """Run a cell to its end. Returns the locator of its output."""
        output = self.output(text)
        self.command("notebook:run-cell")
        return output

    def run_above(self, text):
        self.cell(text)
        self.command("notebook:run-all-above")

    def run_all(self):
        self.command("notebook:run-all-cells")

    def type(self, text, source):
        """Replace a cell's source at the keyboard, and press Ctrl+Enter. Returns its output's locator."""
        cell = self.cell(text)
        cell.locator(".cm-content").click()
        self.page.keyboard.press("ControlOrMeta+A")
        self.page.keyboard.insert_text(source)
        self.page.keyboard.press("ControlOrMeta+Enter")
        return cell.locator(".jp-Cell-outputArea")

    def save(self):
        self.command("docmanager:save")
        self.page.wait_for_function("!window.jupyterapp.shell.currentWidget.context.model.dirty")

    def reload(self):
        """Load the page again, without saving. The kernel carries on."""
        url = f"{self.page.url.partition('/tree/')[0].partition('?')[0]}/tree/{self.name}"
        self.page.goto("about:blank")
        self.page.goto(url)
        return self.lab.current(self.name)

    def save_and_reopen(self):
        """Save, shut the kernel down, and open the file again on a new one."""
        self.save()
        self.page.goto("about:blank")
        self.lab.stop_kernels()
        return self.lab.open(self.name)


def assert_picture_shows(locator):
    """The first image inside `locator` is visible, and the browser could decode it."""
    image = locator.locator("img").first
    image.wait_for(state="visible")
    assert image.evaluate("async image => { await image.decode(); return image.naturalWidth }") > 0
