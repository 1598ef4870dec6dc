"use strict";

const tip = document.getElementById("tip");
// The table of trials, where there is one, replaces these.
const trialHooks = { describe: () => "", choose: () => {} };
const views = [];
const zooming = [];

function showTip(event, item) {
  const datum = item?.datum ?? {};
  tip.textContent = datum.tip ?? (datum.trial === undefined ? "" : trialHooks.describe(datum.trial));
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${event.clientY > innerHeight / 2 ? event.clientY - tip.offsetHeight - 14 : event.clientY + 14}px`;
}

async function draw(element) {
  const spec = JSON.parse(element.firstElementChild.textContent);
  spec.params = [{ name: "faded", value: {} }];
  for (const layer of spec.layer.filter((each) => each.encoding?.tooltip)) {
    layer.encoding.tooltip = { value: "" };
    layer.encoding.opacity = { condition: { test: "faded[datum.trial]", value: 0.06 }, value: layer.mark.opacity ?? 1 };
    layer.mark.cursor = "pointer";
  }
  if (element.classList.contains("zooms")) {
    const select = { type: "interval", encodings: ["x"], zoom: "wheel![event.shiftKey]" };
    spec.layer.at(-1).params = [{ name: "zoom", select, bind: "scales" }];
    spec.encoding.y.axis.minExtent = spec.encoding.y.axis.maxExtent = 50;
  }
  if (!spec.width) Object.assign(spec, { width: "container", autosize: { type: "fit-x", contains: "padding" } });
  // With `ast`, Vega interprets its expressions, which the page's policy would not let it compile.
  const config = JSON.parse(document.getElementById("config").textContent);
  const { view } = await vegaEmbed(element, spec, { config, renderer: "svg", actions: false, ast: true, tooltip: false, defaultStyle: false });
  view.addEventListener("pointerover", showTip);
  view.addEventListener("pointerout", () => (tip.hidden = true));
  view.addEventListener("click", (event, item) => {
    if (item?.datum?.link) location.href = item.datum.link;
    else if (item?.datum?.trial !== undefined) trialHooks.choose(item.datum.trial);
  });
  views.push(view);
  if (!element.classList.contains("zooms")) return;
  zooming.push(view);
  view.addSignalListener("zoom_x", (name, range) => {
    for (const other of zooming.filter((each) => String(each.signal(name)) !== String(range))) other.signal(name, range).runAsync();
  });
}

const drawn = (async () => {
  for (const element of document.querySelectorAll(".panel")) await draw(element);
  document.body.dataset.drawn = "true";
})();
