// The URL's query is the whole state of a view. Controls and links change it, and ask for a redraw.
window.fairstress = (() => {
  const KEPT_BETWEEN_TABS = ["board", "metric", "models", "entry"];
  const FORGOTTEN_WITH_BOARD = ["entry", "second", "models"];
  const current = () => Object.fromEntries(new URLSearchParams(location.search));
  const select = (query, keep) => Object.fromEntries(Object.entries(query).filter(([k, v]) => keep(k, v)));
  const redraw = () => document.getElementById("redraw").click();
  // The query with the server's defaults filled in, so that a shared link outlives a change to them.
  let resolved = {};
  let afterDrawing = () => {};
  let isOnItsTab = false;
  let typing;

  const go = (query, { isNewPlace = false, isLink = false } = {}) => {
    isOnItsTab = !isLink;
    const own = new URLSearchParams(select(query, (key, value) => value && !key.startsWith("_")));
    const hosts = new URLSearchParams(select(current(), (key) => key.startsWith("_")));
    const search = [own, hosts].map(String).filter(Boolean).join("&");
    history[isNewPlace ? "pushState" : "replaceState"](null, "", `?${search}`);
    // A Space is shown in a frame, and the address bar belongs to the page around it.
    if (parent !== window) parent.postMessage({ queryString: `${own}` }, "https://huggingface.co");
    resolved = {};
    redraw();
  };

  const follow = (href) => {
    const query = Object.fromEntries(new URLSearchParams(href));
    const isOtherPage = query.tab !== resolved.tab || query.entry !== resolved.entry;
    const isToReplies = query.tab === "model" && query.domain;
    afterDrawing = () => {
      if (isToReplies) document.getElementById("replies")?.scrollIntoView();
      else if (isOtherPage) scrollTo(0, 0);
    };
    go(query, { isNewPlace: true, isLink: true });
  };

  const set = (key, value) => {
    const query = { ...resolved, ...current() };
    if (value === null || `${value}` === (resolved[key] ?? query[key] ?? "")) return;
    const forgotten = ["page", ...(key === "board" ? FORGOTTEN_WITH_BOARD : [])];
    go({ ...select(query, (each) => !forgotten.includes(each)), [key]: `${value}` });
  };

  // Gradio also announces the first tab as it mounts, which must not undo a shared link.
  let hasUserActed = false;
  for (const kind of ["click", "keydown"]) {
    addEventListener(kind, (event) => (hasUserActed ||= event.isTrusted), true);
  }
  addEventListener("popstate", () => {
    isOnItsTab = false;
    redraw();
  });
  return {
    set,
    type(key, value) {
      clearTimeout(typing);
      typing = setTimeout(() => set(key, value), 200);
    },
    open(tab) {
      const query = current();
      if (!hasUserActed || tab === (query.tab ?? "leaderboard")) return;
      go({ tab, ...select(query, (key) => KEPT_BETWEEN_TABS.includes(key)) }, { isNewPlace: true });
    },
    // A late answer must overwrite neither what is being typed nor a tab chosen since.
    request: () =>
      location.search +
      (document.activeElement.closest(".search") ? "&_typing=1" : "") +
      (isOnItsTab ? "&_stay=1" : ""),
    // Content is set here, not by Gradio's template, whose patching would tear Plotly's nodes.
    mount(element, props, watch) {
      let clear = () => {};
      const draw = () => {
        clear();
        const root = element.querySelector(".fs");
        root.innerHTML = props.value ?? "";
        clear = drawFigures(root, follow);
        const state = root.querySelector("[data-state]");
        if (!state) return;
        resolved = JSON.parse(state.dataset.state);
        requestAnimationFrame(afterDrawing);
        afterDrawing = () => {};
      };
      element.addEventListener("click", (event) => {
        const href = event.target.closest("a")?.getAttribute("href");
        if (!href?.startsWith("?") || event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        follow(href);
      });
      watch("value", draw);
      draw();
    },
  };
})();
