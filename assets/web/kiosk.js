// The kiosk page: draws each view that the server sends.

import { $, STATES, pair, post, setPair, showPictures } from "./common.js";
import { speech } from "./speech.js";
import { standAlone } from "./translate.js";

/** The server pings every five seconds. */
const SILENCE_MS = 12_000;
const RECONNECT_MS = 1000;
const NOTICE_TURN_MS = 8000;
const LONGEST_DESCRIPTION_MS = 15_000;
const WATCHING = ["देख रहा है…", "Watching…"];
const NO_SOUND = ["आवाज़ उपलब्ध नहीं है", "Sound is not available"];

let view = { ready: false, camera: "ok", captions: [], notices: [] };
let isOnline = false;
let noticeTurn = 0;

function state() {
  if (!isOnline) return "offline";
  if (!view.ready) return "starting";
  return view.camera === null ? "no_camera" : view.paused ? "paused" : view.camera;
}

const currentCaption = () => (state() === "ok" && view.is_current ? view.captions[0] : null);
const hasSound = () => (localStorage.sound ?? (view.speaks ? "off" : "on")) === "on";

function draw() {
  const [now, caption] = [state(), currentCaption()];
  const notice = isOnline && view.notices[noticeTurn % view.notices.length];
  document.body.dataset.state = now;
  setPair($("#state"), STATES[now]);
  setPair($("#veil"), STATES[now]);
  $("#veil").hidden = now === "ok";
  $("#describe").disabled = now !== "ok";
  $("#notice").hidden = $("#dialog-notice").hidden = !notice;
  for (const place of ["#notice p", "#dialog-notice"]) setPair($(place), notice ? [notice.hi, notice.en] : ["", ""]);
  setPair($("#caption"), caption ? [caption.hi, caption.en] : now === "ok" ? WATCHING : ["", ""]);
  $("#caption").classList.toggle("waiting", !caption);
  setPair($("#sound"), hasSound() ? ["आवाज़ बंद करें", "Turn sound off"] : ["आवाज़ चालू करें", "Turn sound on"]);
  $("#recent ol").replaceChildren(...view.captions.slice(caption ? 1 : 0).map(({ hi, en }) => pair("li", [hi, en])));
  standAlone(view.camera === null);
  fit();
}

/** Type is as large as its box allows, and a list shows only whole items. */
function fit() {
  const main = $("main");
  for (let scale = 1; scale > 0.25; scale *= 0.92) {
    main.style.setProperty("--scale", scale);
    main.classList.toggle("crowded", scale < 0.7);
    if (main.scrollHeight <= main.clientHeight) break;
  }
  const bottom = $("#recent").getBoundingClientRect().bottom;
  for (const item of $("#recent ol").children) item.classList.toggle("cut", item.getBoundingClientRect().bottom > bottom);
}

function receive(next) {
  const earlier = view;
  [view, isOnline] = [next, true];
  const caption = currentCaption();
  const isNew = caption && (caption.id !== earlier.captions[0]?.id || caption.hi !== earlier.captions[0].hi);
  const notices = view.notices.filter(({ number }) => !earlier.notices.some((notice) => notice.number === number));
  if (notices.length) noticeTurn = view.notices.length - 1;
  // A screen reader hears each once, not at every turn. An open dialog silences all that is outside it.
  for (const announcer of document.querySelectorAll(".announcer")) {
    if (notices.length || !view.notices.length) announcer.replaceChildren(...notices.map(({ hi, en }) => pair("p", [hi, en])));
  }
  const isWithdrawn = (number) => !view.notices.some((notice) => notice.number === number);
  speech.drop(({ kind, number }) => (kind === "notice" ? isWithdrawn(number) : kind === "caption" && !caption));
  if (isNew) $("#describe").ariaBusy = "false";
  draw();
  if (!hasSound()) return;
  for (const notice of notices) speech.notice(notice);
  if (isNew && !$("#translator").open) speech.caption(caption.hi);
}

/** A browser gives up after some errors and never notices a silent link, so reconnecting is done here. */
function connect() {
  const source = new EventSource("/api/events");
  let timer;
  const lose = () => {
    clearTimeout(timer);
    source.close();
    isOnline = false;
    draw();
    setTimeout(connect, RECONNECT_MS);
  };
  const hear = () => {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE_MS);
  };
  for (const kind of ["message", "ping", "view"]) source.addEventListener(kind, hear);
  source.addEventListener("view", ({ data }) => receive(JSON.parse(data)));
  source.onerror = lose;
  hear();
}

$("#describe").onclick = ({ currentTarget: button }) => {
  button.ariaBusy = "true";
  setTimeout(() => (button.ariaBusy = "false"), LONGEST_DESCRIPTION_MS);
  post("/api/describe-now").catch(() => {});
};

$("#again").onclick = () => {
  if (view.speaks && !hasSound()) return post("/api/say-again").catch(() => {});
  if (view.notices.length) {
    speech.drop(() => true);
    view.notices.forEach(speech.notice);
  } else {
    speech.ask(currentCaption()?.hi ?? (state() === "ok" ? WATCHING : STATES[state()])[0]);
  }
};

$("#sound").onclick = () => {
  localStorage.sound = hasSound() ? "off" : "on";
  speech.drop(() => true);
  draw();
};

speech.onFailure = () => {
  setPair($("#state"), NO_SOUND);
  if ($("#translator").open) $("#warnings").replaceChildren(pair("li", NO_SOUND));
  setTimeout(draw, NOTICE_TURN_MS / 2);
};

setInterval(() => {
  noticeTurn += 1;
  if (view.notices.length > 1) draw();
}, NOTICE_TURN_MS);
addEventListener("resize", fit);
document.fonts.ready.then(fit);
showPictures($("#picture"), () => ["ok", "cannot_see"].includes(state()) && !$("#translator").open);
connect();
