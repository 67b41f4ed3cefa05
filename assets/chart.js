// Draws a plotly figure and updates it in place. Streamlit's own chart is rebuilt whenever its
// figure changes, which resets the zoom, and it reports clicks only on data points.

const DOUBLE_CLICK_MS = 300;
const RETRY_DELAY_MS = 2000;
const DRAG_TIMEOUT_MS = 2000; // a drag that has not redrawn the map by then was rejected
const TOAST_MS = 2000;
const LINE_HIT_RADIUS_PX = 7;
const HANDLE_HIT_RADIUS_PX = 13;
const HANDLE_TRACE = "handles"; // `meta` of the trace whose markers can be dragged
const LINK_ICON = {
  width: 24,
  height: 24,
  path: "M2 7h9v2H4v6h7v2H2zM22 7h-9v2h7v6h-7v2h9zM7 11h10v2H7z",
};

const DEGREES_PER_RADIAN = 180 / Math.PI;
const toMercatorY = (lat) => Math.asinh(Math.tan(lat / DEGREES_PER_RADIAN)) * DEGREES_PER_RADIAN;
const toLatitude = (y) => Math.atan(Math.sinh(y / DEGREES_PER_RADIAN)) * DEGREES_PER_RADIAN;
const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function loadPlotly() {
  window.eyewallPlotly ??= new Promise(function load(resolve) {
    if (window.Plotly) return resolve(window.Plotly);
    const script = Object.assign(document.createElement("script"), { src: "plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => setTimeout(load, RETRY_DELAY_MS, resolve);
    document.head.append(script);
  });
  return window.eyewallPlotly;
}

// ---- View state: a map's extent and valid time. With `syncsUrl`, page.js writes it to the URL.

function getViewState(plot, key) {
  if (plot.syncsUrl && !window.eyewallView) {
    const query = new URLSearchParams(location.search);
    window.eyewallView = { key, extent: query.get("extent"), valid: query.get("valid") };
  }
  const [owner, name] = plot.syncsUrl ? [window, "eyewallView"] : [plot, "view"];
  if (!key || owner[name]?.key !== key) owner[name] = { key };
  return owner[name];
}

function updateViewState(plot, changes) {
  Object.assign(plot.viewState, changes);
  if (plot.syncsUrl) history.replaceState(history.state, "", location.href);
}

function restoreExtent(layout, extent) {
  const [west, east, south, north] = (extent ?? "").split(",").map(parseFloat);
  if (!(west < east && south < north)) return;
  Object.assign(layout.xaxis, { autorange: false, range: [west, east] });
  Object.assign(layout.yaxis, { autorange: false, range: [south, north].map(toMercatorY) });
}

function restoreLead({ data, layout, frames }, valid) {
  const slider = layout.sliders?.[0];
  const distances = slider?.steps.map((step) => Math.abs(Date.parse(`${step.value}Z`) - Date.parse(`${valid}Z`)));
  const index = distances?.indexOf(Math.min(...distances)) ?? -1;
  if (index < 0) return;
  slider.active = index;
  frames[index].traces.forEach(
    (traceIndex, position) => (data[traceIndex] = structuredClone(frames[index].data[position])),
  );
}

function storeExtent(plot, change) {
  if (change["xaxis.autorange"]) return updateViewState(plot, { extent: null });
  if (!Object.keys(change).some((name) => name.includes("axis.range"))) return;
  const { xaxis, yaxis } = plot._fullLayout;
  const edges = [...xaxis.range, ...yaxis.range.map(toLatitude)];
  updateViewState(plot, { extent: edges.map((edge) => edge.toFixed(2)).join() });
}

async function copyLink(plot) {
  if (!navigator.clipboard) return prompt("This view's link", location.href); // the clipboard API needs HTTPS
  await navigator.clipboard.writeText(location.href);
  const toast = Object.assign(document.createElement("div"), { className: "copied", textContent: "Link copied" });
  plot.append(toast);
  setTimeout(() => toast.remove(), TOAST_MS);
}

// ---- Labels: the figure has a placement for each of several scales. Its last two traces are towns.

function selectScale(labels, pixelsPerDegree) {
  return labels.scales.findLast((scale) => scale.pixelsPerDegree <= 1.02 * pixelsPerDegree) ?? labels.scales[0];
}

function buildTownTraces({ towns, sides }, scale) {
  const getColumn = (column) => scale.towns.map((row) => towns[column][row]);
  return [
    {
      x: getColumn("x"),
      y: getColumn("y"),
      hovertext: getColumn("title").map(escapeHtml),
      customdata: getColumn("title"),
    },
    {
      x: getColumn("x"),
      y: getColumn("y"),
      text: getColumn("name"),
      textposition: scale.sides.map((side) => sides[side]),
    },
  ];
}

function applyLabels(plot, { data, layout, labels }, pixelsPerDegree) {
  plot.scale = selectScale(labels, pixelsPerDegree);
  layout.annotations = structuredClone(plot.scale.annotations);
  buildTownTraces(labels, plot.scale).forEach((trace, index) => Object.assign(data[data.length - 2 + index], trace));
}

function computeInitialScale(plot, { xaxis, yaxis, margin }) {
  const getSpan = ({ range, autorangeoptions: { minallowed, maxallowed } }) =>
    range ? range[1] - range[0] : maxallowed - minallowed;
  return Math.min((plot.offsetWidth - margin.l) / getSpan(xaxis), (plot.offsetHeight - margin.b) / getSpan(yaxis));
}

function updateLabels(plot) {
  const pixelsPerDegree = Math.abs(plot._fullLayout.xaxis._m);
  if (!plot.labels || selectScale(plot.labels, pixelsPerDegree) === plot.scale) return;
  applyLabels(plot, plot, pixelsPerDegree);
  window.Plotly.redraw(plot);
}

// ---- Highlighting the line under the pointer, on every chart and in the legend.

function getPointerPosition(plot, event) {
  const { xaxis, yaxis } = plot._fullLayout;
  const box = plot.getBoundingClientRect();
  const scaleFactor = plot.offsetWidth / box.width;
  return [
    (event.clientX - box.left) * scaleFactor - xaxis._offset,
    (event.clientY - box.top) * scaleFactor - yaxis._offset,
  ];
}

function toPixels(plot, points) {
  const { xaxis, yaxis } = plot._fullLayout;
  return points.map((point) => [xaxis.c2p(point.x), yaxis.c2p(point.y)]);
}

function computeSegmentDistance([x, y], [x0, y0], [x1, y1]) {
  const projection = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / (Math.hypot(x1 - x0, y1 - y0) ** 2 || 1);
  const fraction = Math.max(0, Math.min(1, projection));
  return Math.hypot(x0 + fraction * (x1 - x0) - x, y0 + fraction * (y1 - y0) - y);
}

function findLineAt(plot, pointer) {
  let [name, minDistance] = [null, LINE_HIT_RADIUS_PX];
  for (const points of plot.calcdata) {
    const { meta, mode, xaxis } = points[0].trace;
    if (!meta || !mode?.includes("lines") || xaxis !== "x") continue;
    const pixels = toPixels(plot, points);
    for (let index = 1; index < pixels.length; index++) {
      const distance = computeSegmentDistance(pointer, pixels[index - 1], pixels[index]);
      if (distance < minDistance) [name, minDistance] = [meta, distance];
    }
  }
  return name;
}

function setHighlight(name) {
  if (name !== window.eyewallHighlighted) dispatchEvent(new CustomEvent("eyewall-highlight", { detail: name }));
  window.eyewallHighlighted = name;
}

function applyHighlight(plot, name) {
  const setClasses = (node, nodeName) => {
    node.classList.toggle("picked", Boolean(nodeName) && nodeName === name);
    node.classList.toggle("passed-over", Boolean(nodeName && name) && nodeName !== name && nodeName !== HANDLE_TRACE);
  };
  plot.querySelectorAll(".scatterlayer .trace").forEach((node) => setClasses(node, node.__data__[0].trace.meta));
  plot
    .querySelectorAll(".annotation")
    .forEach((node) => setClasses(node, plot.layout.annotations[node.dataset.index]?.name));
}

// ---- Dragging a forecast's points.

function findHandleAt(plot, event) {
  const points = plot.calcdata?.find((series) => series[0].trace.meta === HANDLE_TRACE);
  if (!points || !event.target.classList.contains("nsewdrag")) return null;
  const [x, y] = getPointerPosition(plot, event);
  const distances = toPixels(plot, points).map(([handleX, handleY]) => Math.hypot(handleX - x, handleY - y));
  const index = distances.indexOf(Math.min(...distances));
  return distances[index] < HANDLE_HIT_RADIUS_PX ? { points, index } : null;
}

function startDrag(plot, { points, index }, start) {
  const { xaxis, yaxis } = plot._fullLayout;
  const pixels = toPixels(plot, points);
  const [startX, startY] = getPointerPosition(plot, start);
  const guide = document.createElementNS("http://www.w3.org/2000/svg", "path");
  guide.setAttribute("class", "dragged");
  plot.querySelector(".scatterlayer").append(guide);
  const getDragPosition = (event) => {
    const [x, y] = getPointerPosition(plot, event);
    return [pixels[index][0] + x - startX, pixels[index][1] + y - startY];
  };
  const onMove = (event) => {
    const line = [pixels[index - 1], getDragPosition(event), pixels[index + 1]].filter(Boolean);
    guide.setAttribute("d", `M${line.join("L")}M${getDragPosition(event)}m-8,0a8,8 0 1 0 16,0a8,8 0 1 0 -16,0`);
  };
  const onDrop = (event) => {
    removeEventListener("pointermove", onMove);
    const [x, y] = getDragPosition(event);
    if (Math.hypot(x - pixels[index][0], y - pixels[index][1]) < 2) return guide.remove();
    plot.once("plotly_react", () => guide.remove()); // it previews the new position until the redraw
    setTimeout(() => guide.remove(), DRAG_TIMEOUT_MS);
    plot.sendEvent("drag", { link: points[0].trace.customdata[index], x: xaxis.p2d(x), y: yaxis.p2d(y) });
  };
  addEventListener("pointermove", onMove);
  addEventListener("pointerup", onDrop, { once: true });
}

// ---- Drawing.

function addListeners(plot) {
  let link, clickTimer;
  plot.on("plotly_sliderchange", (event) => updateViewState(plot, { valid: event.step.value }));
  plot.on("plotly_relayout", (change) => (storeExtent(plot, change), updateLabels(plot)));
  plot.on("plotly_hover", (event) => (link = event.points[0].customdata));
  plot.on("plotly_unhover", () => (link = undefined));
  plot.on("plotly_doubleclick", () => (plot.doubleClickedAt = Date.now()));
  plot.addEventListener("click", (event) => {
    if (!event.target.classList.contains("nsewdrag")) return;
    const { xaxis, yaxis } = plot._fullLayout;
    const [x, y] = getPointerPosition(plot, event);
    const point = { link, x: xaxis.p2d(x), y: yaxis.p2d(y) };
    clearTimeout(clickTimer);
    if (Date.now() - (plot.doubleClickedAt ?? 0) > DOUBLE_CLICK_MS) {
      clickTimer = setTimeout(() => plot.sendEvent("click", point), DOUBLE_CLICK_MS);
    }
  });
  plot.addEventListener("mousemove", (event) => {
    plot.classList.toggle("over-handle", Boolean(findHandleAt(plot, event)));
    if (!event.buttons) setHighlight(findLineAt(plot, getPointerPosition(plot, event)));
  });
  plot.addEventListener("mouseleave", () => setHighlight(null));
  for (const eventName of ["pointerdown", "mousedown", "touchstart"]) {
    const onPress = (event) => {
      const handle = findHandleAt(plot, event.touches?.[0] ?? event);
      if (!handle) return;
      event.stopPropagation(); // otherwise plotly pans the map
      if (eventName === "pointerdown") startDrag(plot, handle, event);
      else event.preventDefault();
    };
    plot.addEventListener(eventName, onPress, { capture: true, passive: false });
  }
  const onHighlight = (event) =>
    plot.isConnected ? applyHighlight(plot, event.detail) : removeEventListener("eyewall-highlight", onHighlight);
  addEventListener("eyewall-highlight", onHighlight);
}

// With a `designHeight`, the plot is laid out at that height and then scaled, markers and text included.
function fitToFrame(frame, plot) {
  const zoom = plot.designHeight ? frame.offsetHeight / plot.designHeight : 1;
  const size = `${100 / zoom}%`;
  Object.assign(plot.style, { width: size, height: size, transformOrigin: "0 0" });
  plot.style.transform = plot.designHeight ? `scale(${zoom})` : "";
}

async function drawFigure(frame, plot, figure) {
  const Plotly = await loadPlotly();
  if (!figure || plot.requestedFigure !== figure) return;
  const spec = JSON.parse(figure);
  const isFirstDraw = !plot.layout;
  plot.viewState = getViewState(plot, spec.layout.uirevision);
  updateViewState(plot, {});
  restoreExtent(spec.layout, plot.viewState.extent);
  restoreLead(spec, plot.viewState.valid);
  delete spec.layout.uirevision;
  fitToFrame(frame, plot);
  plot.labels = spec.labels;
  if (spec.labels) applyLabels(plot, spec, computeInitialScale(plot, spec.layout));
  if (plot.syncsUrl) {
    spec.config.displayModeBar = true;
    spec.config.modeBarButtons.push([
      { name: "link", title: "Copy this view's link", icon: LINK_ICON, click: copyLink },
    ]);
  }
  await Plotly.react(plot, spec);
  if (!isFirstDraw) return applyHighlight(plot, window.eyewallHighlighted);
  addListeners(plot);
  new ResizeObserver(() => frame.offsetWidth && (fitToFrame(frame, plot), Plotly.Plots.resize(plot))).observe(frame);
}

export default function show({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.querySelector(".chart");
  const plot = frame.firstElementChild ?? frame.appendChild(document.createElement("div"));
  Object.assign(frame.style, { height: data.height, overflow: data.drawnHeight ? "hidden" : "" });
  Object.assign(plot, { syncsUrl: data.linked, designHeight: data.drawnHeight });
  plot.sendEvent = (eventName, point) => data.reports?.includes(eventName) && setTriggerValue(eventName, point);
  if (plot.requestedFigure !== data.figure) {
    plot.requestedFigure = data.figure;
    drawFigure(frame, plot, data.figure);
  }
}
