// The URL's query is the whole state of a view. A link or a control only changes the URL, and the
// server draws the tabs, the controls and the content from it, so none of them can disagree.
window.fairstress = (() => {
  const queryOf = (search) => Object.fromEntries(new URLSearchParams(search));
  const searchOf = (query, keep) => `${new URLSearchParams(Object.entries(query).filter(keep))}`;
  // Keys such as __theme and __sign are the host's.
  const isHosts = ([key]) => key.startsWith("_");
  const own = (query) => searchOf(query, (pair) => pair[1] && !isHosts(pair));
  const drawnFrom = new WeakMap();
  let root, request;
  let state = queryOf(location.search);

  // A Space's frame is as tall as its content, so it is the page around it that scrolls.
  const toTop = () => {
    if (window.parentIFrame) parentIFrame.scrollTo(0, 0);
    else document.documentElement.scrollIntoView();
  };

  // A control is judged by what it shows now, which the user may have changed. One that is right
  // is left alone, and so keeps its caret, its open list and its scroll position.
  const shownBy = (part) =>
    part.closest(".controls")
      ? JSON.stringify(
          [...part.querySelectorAll("input, option")].map((each) =>
            ["value", "text", "checked", "selected", "disabled"].map((name) => each[name]),
          ),
        )
      : drawnFrom.get(part);

  const put = (fresh) => {
    const focused = root.contains(document.activeElement) ? document.activeElement : null;
    const parts = (view) => [...view.querySelectorAll("[data-part]")];
    parts(fresh).forEach((part) => drawnFrom.set(part, part.innerHTML));
    if (root.querySelector("[role=tabpanel]")?.id !== fresh.querySelector("[role=tabpanel]").id) {
      clearFigures(root);
      root.replaceChildren(fresh);
    } else {
      const olds = parts(root);
      parts(fresh).forEach((part, place) => {
        const old = olds[place];
        if (shownBy(old) === shownBy(part)) return;
        clearFigures(old);
        old.replaceWith(part);
      });
    }
    drawFigures(root, follow);
    if (focused && !focused.isConnected) {
      const successor = document.getElementById(focused.id) ?? root.querySelector("[role=tabpanel]");
      successor.focus({ preventScroll: true });
    }
  };

  // Only the latest request is ever drawn.
  const show = async (then) => {
    request?.abort();
    const { signal } = (request = new AbortController());
    state = queryOf(location.search);
    // In a Space's frame, the address bar belongs to the page around it.
    if (parent !== window) parent.postMessage({ queryString: own(state) }, "https://huggingface.co");
    root.setAttribute("aria-busy", "true");
    const fresh = document.createElement("template");
    try {
      const response = await fetch(`view?${own(state)}`, { signal });
      if (response.ok) fresh.innerHTML = await response.text();
    } catch {}
    if (signal.aborted) return;
    root.removeAttribute("aria-busy");
    root.querySelector("#unreachable")?.remove();
    const view = fresh.content.querySelector("[data-state]");
    if (!view) {
      root.insertAdjacentHTML(
        "afterbegin",
        '<div id="unreachable" class="notice problem" role="alert">This view could not be fetched, ' +
          "so what is shown may be out of date. Reload the page to try again.</div>",
      );
      return toTop();
    }
    state = JSON.parse(view.dataset.state);
    document.documentElement.dataset.tab = state.tab;
    put(view);
    then?.();
  };

  const go = (query, isNewPlace, then) => {
    const current = queryOf(location.search);
    const search = [own(query), searchOf(current, isHosts)].filter(Boolean).join("&");
    // A tap reaches Plotly twice, as a touch and as a click.
    if (isNewPlace && own(query) !== own(current)) {
      history.replaceState({ scrolled: scrollY }, "");
      history.pushState(null, "", `?${search}`);
    } else history.replaceState(null, "", `?${search}`);
    show(then);
  };

  const follow = (href) => {
    const query = queryOf(href);
    const isOtherPage = ["tab", "board", "entry"].some((key) => query[key] !== state[key]);
    go(query, true, isOtherPage ? toTop : null);
  };

  const change = (control) => {
    const query = { ...state, [control.name]: control.value };
    const group = control.closest("fieldset");
    if (control.type === "checkbox") {
      // A model's position decides its colour, so the others keep theirs.
      const ticked = [...group.querySelectorAll(":checked")].map((box) => box.value);
      const earlier = (state[control.name] ?? group.dataset.chosen).split(",");
      const slots = earlier.map((each) => (ticked.includes(each) ? each : ""));
      for (const added of ticked.filter((each) => !slots.includes(each))) {
        slots[slots.includes("") ? slots.indexOf("") : slots.length] = added;
      }
      query[control.name] = slots.join(",").replace(/,+$/, "") || group.dataset.none;
    }
    for (const key of ["p", ...(control.dataset.forgets ?? "").split(" ")]) delete query[key];
    // Back undoes a filter, but not a search letter by letter.
    go(query, control.type !== "search" || !state[control.name]);
  };

  addEventListener("click", (event) => {
    const button = event.target.closest(".fs .controls button[name]");
    if (button) return change(button);
    const href = event.target.closest(".fs a")?.getAttribute("href");
    if (!href?.startsWith("?") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.target.closest("[popover]")?.hidePopover();
    follow(href);
  });
  addEventListener("input", ({ target }) => target.closest(".fs .controls") && change(target));
  const refuseIfTooLarge = (event) => {
    if (!event.target.closest?.("#predictions")) return;
    const [file] = (event.dataTransfer ?? event.target).files ?? [];
    const refusal = document.getElementById("too-large");
    refusal.nextElementSibling?.remove();
    if (!(file?.size > refusal.dataset.bytes)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.target.files) event.target.value = "";
    refusal.after(refusal.content.cloneNode(true));
  };
  for (const kind of ["change", "drop"]) addEventListener(kind, refuseIfTooLarge, true);
  addEventListener("keydown", ({ target, key }) => {
    const step = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[key];
    if (step && target.matches(".fs [role=tab]")) target[step]?.focus();
  });
  addEventListener("popstate", (event) => {
    if (root) show(() => scrollTo(0, event.state?.scrolled ?? 0));
  });

  // Signing in reloads the page. A frame may be denied its storage, and then forgets.
  const keep = (key, text) => {
    try {
      sessionStorage[`fairstress-${key}`] = text ?? "";
    } catch {}
  };
  const kept = (key) => {
    try {
      return sessionStorage[`fairstress-${key}`] ?? "";
    } catch {
      return "";
    }
  };
  addEventListener("input", ({ target }) => target.closest("#model-name") && keep("name", target.value));

  return {
    keep,
    kept,
    start(element) {
      root = element.querySelector(".fs");
      show();
    },
    // Content is set here, not by Gradio's template, whose patching would tear Plotly's nodes.
    mount(element, props, watch) {
      const draw = () => {
        const holder = element.querySelector(".fs");
        clearFigures(holder);
        holder.innerHTML = props.value ?? "";
        drawFigures(holder, follow);
      };
      watch("value", draw);
      draw();
    },
  };
})();
