"use strict";
{
  const DRAWN_AT_ONCE = 24;
  const PRINT_WIDTH = 680; // as in page.css
  const plots = [...document.querySelectorAll(".plot")];
  const touch = matchMedia("(pointer: coarse)").matches;
  const look = () => ({
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1b2733" },
    margin: { l: 56, r: 18, t: 8, b: 36 },
    legend: { orientation: "h", traceorder: "normal", tracegroupgap: 0, x: 0, y: 1.01, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    dragmode: touch ? false : "zoom", // a finger must be able to scroll past a figure
  });
  // Only the buttons named here, so that none can offer to upload a figure.
  const config = {
    displaylogo: false,
    modeBarButtons: [["zoomIn2d", "zoomOut2d", "pan2d", "autoScale2d", "toImage"]],
    showTips: false,
    typesetMath: false,
  };

  function draw(plot, width = plot.clientWidth) {
    if (!plot.layout) {
      const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
      const buttons = touch && layout.xaxis.type !== "date" ? { displayModeBar: false } : {};
      Plotly.newPlot(plot, data, { ...look(), ...layout, width }, { ...config, ...buttons });
    } else if (width && width !== plot.layout.width) {
      Plotly.relayout(plot, { width });
    }
  }
  const refit = () => plots.filter((plot) => plot.layout).forEach((plot) => draw(plot));

  // With many people, the later figures wait until the reader comes near, or prints.
  const nearby = new IntersectionObserver(
    (entries) => entries.filter((e) => e.isIntersecting).forEach((e) => draw(e.target)),
    { rootMargin: "600px" },
  );
  plots.forEach((plot) => (plots.length > DRAWN_AT_ONCE ? nearby.observe(plot) : draw(plot)));
  draw(plots[0]);
  addEventListener("resize", refit);
  addEventListener("afterprint", refit);
  addEventListener("beforeprint", () => {
    if (document.querySelector(".patient[open]")) return; // that page is printed alone
    plots.forEach((plot) => draw(plot, plot.closest(".half") ? PRINT_WIDTH / 2 - 10 : PRINT_WIDTH));
  });
}
