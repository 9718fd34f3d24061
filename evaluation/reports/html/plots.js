// Draws each figure once it is near the screen, since a page can hold twenty.
(() => {
  const figuresIn = (root) => [...root.querySelectorAll("[data-figure]")];
  const following = new WeakMap();

  const draw = async (element) => {
    if (!window.Plotly) return void setTimeout(draw, 50, element);
    if (element.data || !element.isConnected) return;
    const { data, layout } = JSON.parse(element.dataset.figure);
    await Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true });
    element.on?.("plotly_click", ({ points: [mark] }) => {
      if (mark.customdata) following.get(element)(mark.customdata);
    });
  };
  const watcher = new IntersectionObserver(
    (seen) => seen.filter((each) => each.isIntersecting).forEach((each) => draw(each.target)),
    { rootMargin: "600px" },
  );

  // An image leaves the page behind, so it carries its own title, source, legend and background.
  const save = (element) => {
    const { data, layout } = JSON.parse(element.dataset.figure);
    const title = element.getAttribute("aria-label");
    const height = layout.height + 80;
    Object.assign(layout, {
      title: { text: title, subtitle: { text: element.dataset.source }, y: 1 - 24 / height },
      height,
      margin: { ...layout.margin, t: layout.margin.t + 70 },
      showlegend: true,
      paper_bgcolor: "white",
    });
    const filename = `fairstress-${title.toLowerCase().replace(/\W+/g, "-")}`;
    Plotly.downloadImage({ data, layout }, { format: "png", width: 1100, height, scale: 2, filename });
  };

  // Marks can't take the focus, so a keyboard or a screen reader gets their figures from this.
  const tabulate = (element) => {
    const shown = element.parentNode.querySelector(".scroll");
    if (shown) return shown.remove();
    const table = document.createElement("table");
    const { data, layout } = JSON.parse(element.dataset.figure);
    const [head, body] = [table.createTHead().insertRow(), table.createTBody()];
    for (const textContent of layout.meta) {
      head.append(Object.assign(document.createElement("th"), { textContent, scope: "col" }));
    }
    const textOf = (markup) =>
      new DOMParser().parseFromString(markup.replaceAll("<br>", " "), "text/html").body.textContent;
    for (const { hovertext = [], customdata = [] } of data) {
      hovertext.forEach((markup, mark) => {
        const row = body.insertRow();
        for (const cell of markup.split("<br />")) row.insertCell().append(textOf(cell));
        if (!customdata[mark]) return;
        const link = document.createElement("a");
        link.setAttribute("href", customdata[mark]);
        link.append(...row.cells[2].childNodes);
        row.cells[2].append(link);
      });
    }
    const holder = Object.assign(document.createElement("div"), { className: "scroll tall", tabIndex: 0 });
    holder.append(table);
    element.before(holder);
  };

  window.drawFigures = (root, follow = (href) => location.assign(href)) => {
    for (const element of figuresIn(root)) {
      following.set(element, follow);
      watcher.observe(element);
    }
  };
  window.clearFigures = (root) => {
    for (const element of figuresIn(root)) {
      watcher.unobserve(element);
      if (element.data) Plotly.purge(element);
    }
  };
  addEventListener("beforeprint", () => {
    figuresIn(document).forEach(draw);
    // Paper can't be clicked open.
    const closed = [...document.querySelectorAll(".fs details.findings:not([open])")];
    closed.forEach((each) => (each.open = true));
    addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
  });
  addEventListener("click", ({ target }) => {
    const element = target.closest("figure")?.querySelector("[data-figure]");
    if (target.matches(".fs .save")) save(element);
    if (target.matches(".fs .tabulate")) tabulate(element);
  });
  if (document.body?.classList.contains("alone")) drawFigures(document.body);
})();
