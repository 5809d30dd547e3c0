"use strict";
{
  const DRAWN_AT_ONCE = 24;
  const PRINT_WIDTH = 680; // as in page.css
  let plots = [];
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

  // Times are on the person's own clock, so they are handled as UTC whatever the reader's zone.
  const DAY_MS = 86_400_000;
  const MOST_LABELLED_MS = 3.5 * DAY_MS;
  const [ROW_PX, LETTER_PX, GAP_PX] = [12, 6.4, 20];
  const iso = (ms) => new Date(ms).toISOString();
  const shownMs = ({ _fullLayout: { xaxis } }) => xaxis.range.map((end) => xaxis.r2l(end));

  // The largest amounts are placed first, each at the lowest free place above its mark. Returns
  // how many have none. Plotly's own annotations would redraw every reading at each step.
  function amounts(plot) {
    const [from, to] = shownMs(plot);
    const full = plot._fullLayout;
    const marks = plot._fullData
      .filter((trace) => trace.meta === "labelled" && trace.visible === true)
      .flatMap(({ x, y, hovertext, yaxis }) => {
        const axis = full[yaxis.replace("y", "yaxis")];
        return x.map((time, i) => ({ ms: full.xaxis.d2l(time), y: y[i], text: hovertext[i], axis }));
      })
      .filter(({ ms }) => from <= ms && ms <= to && to - from < MOST_LABELLED_MS)
      .map((mark) => ({ ...mark, across: full.xaxis.l2p(mark.ms), down: mark.axis.l2p(mark.y) }));
    const taken = marks.map((mark) => ({ ...mark, half: 3, tall: 3 }));
    const wanted = marks.filter((mark) => mark.text).sort((a, b) => b.y - a.y);
    const shape = (parent, tag) => parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
    plot.querySelector(".amounts")?.remove();
    const layer = shape(plot.querySelector(".infolayer"), "g");
    layer.classList.add("amounts");
    const add = (tag, attributes) => {
      const part = shape(layer, tag);
      Object.entries(attributes).forEach((pair) => part.setAttribute(...pair));
      return part;
    };
    return wanted.filter(({ text, axis, across, down }) => {
      const half = (LETTER_PX * text.length) / 2 + 1;
      const clear = (x, up) => taken.every((other) => other.axis !== axis
        || Math.abs(other.across - x) >= other.half + half
        || Math.abs(other.down - (down - up)) >= other.tall + ROW_PX / 2);
      for (let up = 10; down - up > ROW_PX / 2 - GAP_PX; up += ROW_PX / 3) {
        const aside = [0, half, -half].find((by) => clear(across + by, up)
          && across + by - half > -4 && across + by + half < full.xaxis._length + 16);
        if (aside === undefined) continue;
        taken.push({ axis, across: across + aside, down: down - up, half, tall: ROW_PX / 2 });
        const [x, y] = [full.xaxis._offset + across, axis._offset + down];
        if (up > ROW_PX || aside) add("path", { d: `M${x} ${y - 3}l${aside} ${8 - up}` });
        add("text", { x: x + aside, y: y - up + 4 }).textContent = text;
        return false;
      }
      return true;
    }).length;
  }

  function dayView(plot, days) {
    const add = (parent, tag, properties) =>
      parent.appendChild(Object.assign(document.createElement(tag), properties));
    const bar = Object.assign(document.createElement("div"), { className: "steps" });
    plot.before(bar);
    let update = () => {};
    if (days) {
      const [first, last] = days.map(Date.parse);
      const middle = () => shownMs(plot).reduce((from, to) => from + to) / 2;
      const length = () => (shownMs(plot)[1] - shownMs(plot)[0] > MOST_LABELLED_MS ? 7 : 1);
      const show = (ms, count) => {
        const day = Math.min(Math.max(Math.floor(ms / DAY_MS) * DAY_MS, first), last);
        const from = Math.max(first, Math.min(day - (count >> 1) * DAY_MS, last - (count - 1) * DAY_MS));
        const margin = (count * DAY_MS) / 100;
        Plotly.relayout(plot, { "xaxis.range": [iso(from - margin), iso(from + count * DAY_MS + margin)] });
      };
      const button = (textContent, onclick) => add(bar, "button", { textContent, onclick });
      const step = (by) => () => show(middle() + by * length() * DAY_MS, length());
      const earlier = button("‹ Earlier", step(-1));
      const date = add(bar, "input", { type: "date", min: days[0], max: days[1], ariaLabel: "Day" });
      const later = button("Later ›", step(1));
      const other = button("", () => show(middle(), 8 - length()));
      date.onchange = () => date.value && date.validity.valid && show(Date.parse(date.value), 1);
      update = () => {
        date.value = iso(middle()).slice(0, 10);
        earlier.disabled = shownMs(plot)[0] <= first;
        later.disabled = shownMs(plot)[1] >= last + DAY_MS;
        other.textContent = length() > 1 ? "Day" : "Week";
      };
    }
    const note = Object.assign(document.createElement("p"), { className: "caption crowded" });
    plot.nextElementSibling.after(note);
    const refresh = () => {
      update();
      const without = amounts(plot);
      note.textContent = without ? `Amounts without room for a label: ${without}. Zoom in for them.` : "";
    };
    plot.on("plotly_relayout", refresh).on("plotly_restyle", refresh);
    refresh();
  }

  function draw(plot, width = plot.clientWidth) {
    if (!plot.layout) {
      const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
      const buttons = touch && layout.xaxis.type !== "date" ? { displayModeBar: false } : {};
      Plotly.newPlot(plot, data, { ...look(), ...layout, width }, { ...config, ...buttons });
      if (layout.meta) dayView(plot, layout.meta.days);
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
  const drawAll = () => {
    plots = [...document.querySelectorAll(".plot")];
    plots.forEach((plot, i) => (i && plots.length > DRAWN_AT_ONCE ? nearby.observe(plot) : draw(plot)));
  };
  drawAll();
  document.addEventListener("plots-added", drawAll);
  addEventListener("resize", refit);
  addEventListener("afterprint", refit);
  addEventListener("beforeprint", () => {
    if (document.querySelector(".patient[open]")) return; // that page is printed alone
    plots.forEach((plot) => draw(plot, plot.closest(".half") ? PRINT_WIDTH / 2 - 10 : PRINT_WIDTH));
  });
}
