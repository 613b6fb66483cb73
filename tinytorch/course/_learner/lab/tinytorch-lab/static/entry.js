// The course's extension of JupyterLab, on a computer and on the site.
{
  const WIDGETS = ".lm-Panel.jp-OutputArea-output";
  const LOADING_MS = 2000;
  const REPORT_MS = 500;

  // A saved widget died with its kernel. Jupyter then shows an error, or that it is loading, for ever.
  function explainDeadWidgets() {
    const [seen, says] = [new WeakSet(), (node, text) => !node.childElementCount && node.textContent.includes(text)];
    function explain(node, text) {
      if (says(node, text)) node.textContent = "(Run this cell to get the controls.)"; // as in viz/_follower.py
    }
    new MutationObserver(() => {
      for (const node of document.querySelectorAll(WIDGETS)) {
        explain(node, "model not found");
        if (!says(node, "Loading widget") || seen.has(node.firstChild)) continue;
        seen.add(node.firstChild);
        setTimeout(explain, LOADING_MS, node, "Loading widget"); // one that does load still takes its place
      }
    }).observe(document.body, { childList: true, subtree: true });
  }

  // To open_files.py.
  function reportOpenFiles(app, address) {
    const { wsUrl, appendToken, token } = app.serviceManager.serverSettings;
    const socket = new WebSocket(wsUrl + address + (appendToken ? `?token=${encodeURIComponent(token)}` : ""));
    let sent;
    const timer = setInterval(() => {
      const paths = JSON.stringify([...app.shell.widgets("main")].flatMap((widget) => widget.context?.path ?? []));
      if (socket.readyState === WebSocket.OPEN && paths !== sent) socket.send((sent = paths));
    }, REPORT_MS);
    socket.onclose = () => {
      clearInterval(timer);
      setTimeout(reportOpenFiles, 10 * REPORT_MS, app, address); // the server may be started again
    };
  }

  function activate(app) {
    explainDeadWidgets();
    const { tinytorchPage } = JSON.parse(document.getElementById("jupyter-config-data").textContent);
    if (tinytorchPage) reportOpenFiles(app, tinytorchPage);
  }

  // What JupyterLab expects of a prebuilt extension, which a bundler would otherwise write.
  const plugin = { id: "tinytorch-lab:plugin", autoStart: true, activate };
  (window._JUPYTERLAB ??= {})["tinytorch-lab"] = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
}
