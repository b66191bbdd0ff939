// Looks numbers up in the tables that jaxpoly computed, and draws them. Nothing is fitted here.

const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("page-data").textContent);
const state = { ...page.start }; // the position of each control
const tables = {};
const plots = {}; // Bokeh's views

const FRAME_MS = 250; // for which Play shows each step
const BAR_DECADES = 7; // the span of the coefficients' bars
const TINY = 1e-300; // stands in for 0, which a logarithmic axis lacks

// Looking up

async function unpack({ controls, shape, packed }) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return { controls, shape, values: new Float64Array(await new Response(stream).arrayBuffer()) };
}

/** A table's number, or list of numbers, at the controls' positions; `changes` overrides some. */
function lookUp(name, changes = {}) {
  const { controls, shape, values } = tables[name];
  let index = 0;
  controls.forEach((control, axis) => {
    index = index * shape[axis] + (changes[control] ?? state[control]);
  });
  if (shape.length === controls.length) return values[index];
  return values.subarray(index * shape.at(-1), (index + 1) * shape.at(-1));
}

const positions = (control) => page.controls[control].map((_, position) => position);
const valueOf = (control) => page.controls[control][state[control]];

/** A curve is stored as weights on a few fixed shapes. */
function curve(name, changes) {
  const y = new Float64Array(lookUp("drawn_x").length);
  lookUp(name, changes).forEach((weight, term) => {
    const shape = lookUp("shapes", { term });
    for (let i = 0; i < y.length; i++) y[i] += weight * shape[i];
  });
  return { x: lookUp("drawn_x"), y };
}

// Drawing

function written(number, digits = 3) {
  if (!Number.isFinite(number)) return "–";
  const extreme = number !== 0 && (Math.abs(number) < 1e-3 || Math.abs(number) >= 10 ** digits);
  const text = extreme ? number.toExponential(digits - 1) : number.toPrecision(digits);
  return text.replace(/^-/, "−");
}

const isShown = (plot) => byId(`plot-${plot}`)?.offsetParent != null;
const partOf = (plot, name) => plots[plot].model.document.get_model_by_name(name);

function draw(plot, layer, columns) {
  partOf(plot, layer).data = columns;
}

/** A score against one control, with a dot at that control's position. */
function drawScore(plot, layer, name, control, x = positions(control), changes = {}) {
  const y = x.map((_, i) => Math.max(lookUp(name, { ...changes, [control]: i }), TINY));
  draw(plot, layer, { x, y });
  draw(plot, `${layer} now`, { x: [x[state[control]]], y: [y[state[control]]] });
}

function drawScores(plot, control, names, noise) {
  if (!isShown(plot)) return;
  for (const name of names) drawScore(plot, name, name, control);
  const level = noise || NaN; // no line where there is no noise, or it is unknown
  draw(plot, "noise", { x: [-1, positions(control).length], y: [level, level] });
}

function drawMap() {
  const cells = { x: [], y: [], error: [] };
  for (const degree of positions("degree")) {
    for (const lam of positions("lam")) {
      cells.x.push(degree);
      cells.y.push(lam);
      cells.error.push(Math.max(lookUp("held_out", { degree, lam }), TINY));
    }
  }
  const low = cells.error.reduce((least, error) => (error < least ? error : least), Infinity);
  // Wild fits would use up the scale, so all that do worse than the stiffest share its colour.
  const stiffest = lookUp("held_out", { degree: 0, lam: positions("lam").at(-1) });
  const high = Math.max(stiffest || 0, 1.5 * low);
  if (low < Infinity) partOf("map", "colors").setv({ low, high });
  byId("low").textContent = written(low);
  byId("high").textContent = written(high);
  const [degree, lam] = lookUp("star");
  draw("map", "cells", cells);
  draw("map", "star", { x: [degree], y: [lam] });
  draw("map", "picked", { x: [state.degree], y: [state.lam] });
}

function writeCoefficients() {
  const coef = [...lookUp("coef").subarray(0, valueOf("degree") + 1)];
  if (coef.every(Number.isNaN)) {
    byId("coef").innerHTML = "<tr><th>Too few points for this degree. Lower M, or raise λ.</th></tr>";
    return;
  }
  const decades = coef.map((w) => Math.log10(1 + Math.abs(w)));
  const span = Math.max(BAR_DECADES, ...decades);
  const rows = coef.map((w, power) => {
    const text = page.asBook ? w.toFixed(2).replace("-", "−") : written(w, 6);
    const bar = `<i style="width: ${(100 * decades[power]) / span}%"></i>`;
    return `<tr><th>w<sub>${power}</sub></th><td>${text}</td><td>${bar}</td></tr>`;
  });
  byId("coef").innerHTML = rows.join("");
}

function showFits() {
  const reference = { x: lookUp("drawn_x"), y: lookUp("reference") };
  draw("data", "points", { x: lookUp("x"), y: lookUp("y") });
  draw("data", "reference", reference);
  draw("data", "fit", curve("curve"));
  if (isShown("many")) {
    const fits = positions("dataset").map((dataset) => curve("curve", { dataset }));
    draw("many", "fits", { xs: fits.map(({ x }) => x), ys: fits.map(({ y }) => y) });
    draw("many", "mean", curve("mean"));
    draw("many", "reference", reference);
  }
  const noise = "noise" in state ? valueOf("noise") : 0;
  for (const control of ["degree", "lam"]) {
    drawScores(`errors-${control}`, control, ["train", "held_out"], noise);
    drawScores(`split-${control}`, control, ["bias2", "variance", "error"], noise ** 2);
  }
  drawMap();
  writeCoefficients();
  for (const name of ["train", "held_out", "bias2", "variance", "error"]) {
    for (const readout of document.querySelectorAll(`[data-score=${name}]`)) {
      readout.textContent = written(lookUp(name));
    }
  }
}

function showRace() {
  const raced = { ...page.start, degree: state.degree, lam: state.lam }; // the opening data set
  const steps = page.controls.step.map((step) => step || page.stepZero);
  draw("race", "points", { x: lookUp("x", raced), y: lookUp("y", raced) });
  draw("race", "exact", curve("curve", raced));
  page.optimizers.forEach((name, optimizer) => {
    draw("race", name, curve("race_curve", { optimizer }));
    drawScore("gap", name, "race_gap", "step", steps, { optimizer });
    for (const cell of document.querySelectorAll(`[data-optimizer=${name}]`)) {
      cell.textContent = written(lookUp(cell.dataset.table, { optimizer }));
    }
  });
}

/** Bokeh lays out only sizes in pixels, so its labels are made to follow the page's own. */
function scaleLabels() {
  const size = `${Math.round(0.85 * parseFloat(getComputedStyle(document.body).fontSize))}px`;
  for (const { model } of Object.values(plots)) {
    for (const axis of [...model.below, ...model.left]) {
      axis.setv({ major_label_text_font_size: size, axis_label_text_font_size: size });
    }
  }
}

// Controls

function move(changes) {
  Object.assign(state, changes);
  for (const [control, position] of Object.entries(state)) {
    const label = page.labels[control][position];
    byId(control).value = position;
    byId(control).setAttribute("aria-valuetext", label);
    byId(`${control}-value`).textContent = label;
  }
  if (document.body.dataset.view === "fits") showFits();
  else showRace();
}

function pickCell(degree, lam) {
  if (degree in page.controls.degree && lam in page.controls.lam) move({ degree, lam });
}

function clickMap({ clientX, clientY }) {
  const { left, top } = byId("plot-map").getBoundingClientRect();
  const { x_scale, y_scale } = plots.map.frame;
  pickCell(Math.round(x_scale.invert(clientX - left)), Math.round(y_scale.invert(clientY - top)));
}

let player = null;

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function play() {
  byId("play").textContent = "Pause";
  const last = page.controls.step.length - 1;
  if (state.step === last) move({ step: 0 });
  player = setInterval(() => {
    if (state.step < last) move({ step: state.step + 1 });
    if (state.step === last) pause();
  }, FRAME_MS);
}

for (const [name, table] of Object.entries(page.tables)) tables[name] = await unpack(table);
for (const [name, item] of Object.entries(page.plots)) {
  [plots[name]] = (await Bokeh.embed.embed_item(item, `plot-${name}`)).roots;
}
document.addEventListener("input", ({ target }) => {
  if (target.type === "radio") document.body.dataset[target.name] = target.value;
  move(target.type === "range" ? { [target.id]: target.valueAsNumber } : {});
});
byId("plot-map").addEventListener("click", clickMap);
byId("play")?.addEventListener("click", () => (player ? pause() : play()));
byId("automatic")?.addEventListener("click", () => pickCell(...lookUp("star")));
window.addEventListener("resize", scaleLabels);
scaleLabels();
move({});
document.body.dataset.ready = "true";
