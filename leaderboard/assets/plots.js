// Draws each figure under `root` once it is near the screen, since a page can hold twenty.
window.drawFigures = (root, follow = (href) => location.assign(href)) => {
  const draw = async (element) => {
    if (!window.Plotly) return void setTimeout(draw, 50, element);
    if (element.data || !element.isConnected) return;
    const { data, layout } = JSON.parse(element.dataset.figure);
    await Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true });
    element.on("plotly_click", ({ points }) => points[0].customdata && follow(points[0].customdata));
  };
  const watcher = new IntersectionObserver(
    (seen) => seen.filter((each) => each.isIntersecting).forEach((each) => draw(each.target)),
    { rootMargin: "600px" },
  );
  const figures = [...root.querySelectorAll("[data-figure]")];
  figures.forEach((element) => watcher.observe(element));
  window.onbeforeprint = () => figures.forEach(draw);
  return () => {
    watcher.disconnect();
    figures.filter((element) => element.data).forEach((element) => Plotly.purge(element));
  };
};
if (document.body?.classList.contains("alone")) drawFigures(document.body);
