// Says one thing at a time: what a visitor asked for, then notices, and of the captions only the newest.

import { post } from "./common.js";

const KINDS = ["asked", "notice", "caption"];
const STALE_MS = 10_000;

const audio = new Audio();
let waiting = [];
/** Being fetched or played. */
let current = null;

export const speech = {
  /** Called when something that the visitor asked to hear cannot be spoken. */
  onFailure() {},

  notice({ hi, number }) {
    add({ kind: "notice", hindi: hi, number });
  },

  caption(hindi) {
    waiting = waiting.filter(({ kind }) => kind !== "caption");
    add({ kind: "caption", hindi, expires: performance.now() + STALE_MS });
  },

  /** For a button. It cuts off anything but a notice. */
  ask(...sentences) {
    this.drop(({ kind }) => kind !== "notice");
    for (const hindi of sentences) add({ kind: "asked", hindi });
  },

  drop(isUnwanted) {
    waiting = waiting.filter((sentence) => !isUnwanted(sentence));
    if (!current || !isUnwanted(current)) return;
    current.isDropped = true;
    audio.pause();
  },
};

async function add(sentence) {
  waiting.push(sentence);
  waiting.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  if (current) return;
  while ((current = waiting.shift())) {
    if (current.expires < performance.now()) continue;
    // Browsers also refuse to play until the page has been touched.
    await say(current).catch(() => current.kind === "asked" && !current.isDropped && speech.onFailure());
  }
}

async function say(sentence) {
  const response = await post("/api/speech", { hi: sentence.hindi });
  if (!response.ok) throw new Error("there is no speech");
  const sound = await response.blob();
  if (sentence.isDropped) return;
  audio.src = URL.createObjectURL(sound);
  try {
    await audio.play();
    document.body.dataset.speaking = "";
    await new Promise((resolve) => (audio.onpause = audio.onended = audio.onerror = resolve));
  } finally {
    delete document.body.dataset.speaking;
    URL.revokeObjectURL(audio.src);
    audio.removeAttribute("src");
  }
}
