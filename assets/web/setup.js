// The operator's page: what the detector sees, and how each part is doing.

import { $, STATES, element, setPair, showPictures, sleep } from "./common.js";

const POLL_MS = 500;

function place(target, [left, top, right, bottom]) {
  target.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
  return target;
}

const box = (kind, edges, label) => place(element("div", { className: `box ${kind}` }, element("span", {}, label)), edges);
const row = (cells, className = "") => element("tr", { className }, ...cells.map((cell) => element("td", {}, cell)));
const ms = (seconds) => `${Math.round(1000 * seconds)} ms`;

function showState(state) {
  document.body.dataset.state = state;
  setPair($("#state"), STATES[state]);
}

function draw({ camera, paused, zones, readings }) {
  showState(camera === null ? "no_camera" : paused ? "paused" : camera);
  $("#boxes").replaceChildren(
    ...(zones?.watched ?? []).map((zone) => box("watched", zone, "watch")),
    ...(zones?.ignored ?? []).map((zone) => box("ignored", zone, "ignore")),
    ...readings.objects.map((tag) => box("object", tag.box, `${tag.label} · ${tag.label_hi} ${Math.round(100 * tag.score)}%`)),
  );
  $("#gate").textContent = readings.gate_open ? "Open: the view is changing" : "Shut: the models are resting";
  const stages = Object.entries(readings.stages);
  $("#stages").replaceChildren(...stages.map(([name, { last_s, total_s, runs }]) => row([name, ms(last_s), ms(total_s / runs), runs])));
  $("#outputs").replaceChildren(
    ...Object.entries(readings.outputs).map(([name, { problem, waiting, dropped }]) =>
      row([name, problem ?? "working", waiting, dropped], problem ? "problem" : ""),
    ),
  );
}

function measureZones(frame) {
  const at = ({ clientX, clientY }) => {
    const { x, y, width, height } = frame.getBoundingClientRect();
    return [(clientX - x) / width, (clientY - y) / height].map((share) => Math.min(1, Math.max(0, share)));
  };
  frame.onpointerdown = (down) => {
    frame.setPointerCapture(down.pointerId);
    frame.onpointermove = (move) => {
      const [[x0, y0], [x1, y1]] = [at(down), at(move)];
      const edges = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
      place($("#drawn"), edges).hidden = false;
      $("#hint output").textContent = edges.map((edge) => edge.toFixed(2)).join(",");
    };
  };
  frame.onlostpointercapture = () => (frame.onpointermove = null);
}

measureZones($("#frame"));
showPictures($("#picture"));
for (;;) {
  await fetch("/api/setup", { signal: AbortSignal.timeout(10 * POLL_MS) })
    .then((response) => response.json())
    .then(draw)
    .catch(() => showState("offline"));
  await sleep(POLL_MS);
}
