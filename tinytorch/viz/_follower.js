// Keeps the picture under a view's controls true to them. See _follower.py.

const PATIENCE_MS = 2000;
const STALE =
  "This picture may be out of date: the kernel has not answered. If it is busy, wait. " +
  "If it was stopped or restarted, run the cell again.";

function render({ model, el }) {
  const panel = () => el.closest(".jp-OutputArea-child");
  const picture = () => panel()?.nextElementSibling?.querySelector("img");

  function show() {
    const template = document.createElement("template");
    template.innerHTML = model.get("html");
    const [shown, wanted] = [picture(), template.content.querySelector("img")];
    if (shown && wanted && (shown.src !== wanted.src || shown.alt !== wanted.alt)) shown.replaceWith(wanted);
  }

  // Controls move even when no kernel is listening, so after each touch, ask whether one is.
  let timer = null;
  function ask() {
    if (timer !== null) return;
    timer = setTimeout(() => {
      el.textContent = STALE;
      el.style.cssText = "padding:4px 8px;border-left:4px solid #b45309;background:#fff7e6;color:#1f2328";
    }, PATIENCE_MS);
    model.send("anyone there?");
  }
  function answered() {
    clearTimeout(timer);
    timer = null;
    el.textContent = el.style.cssText = "";
  }

  // `el` joins the page later, and so may the picture. Its first size tells us when.
  const listening = new AbortController();
  const outputs = new MutationObserver(show);
  const arrival = new ResizeObserver(() => {
    if (!panel()) return;
    arrival.disconnect();
    outputs.observe(panel().parentElement, { childList: true, subtree: true });
    for (const touch of ["input", "pointerdown", "keydown"]) {
      panel().addEventListener(touch, ask, { capture: true, signal: listening.signal });
    }
    show();
  });
  el.setAttribute("role", "status");
  arrival.observe(el);
  model.on("change:html", show);
  model.on("msg:custom", answered);

  return () => {
    listening.abort();
    outputs.disconnect();
    arrival.disconnect();
  };
}

export default { render };
