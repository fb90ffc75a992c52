// Says one thing at a time: notices first, and of the captions only the newest.

import { post } from "./common.js";

const STALE_MS = 10_000;

const audio = new Audio();
const urgent = [];
let caption = null;
let isSpeaking = false;

export const speech = {
  /** Called when something that the visitor asked to hear cannot be spoken. */
  onFailure() {},

  notice(hindi) {
    urgent.push({ hindi });
    work();
  },

  caption(hindi) {
    caption = { hindi, expires: performance.now() + STALE_MS };
    work();
  },

  /** For a button: cuts off whatever is being said. */
  now(...sentences) {
    this.hush();
    urgent.push(...sentences.map((hindi) => ({ hindi, wasAsked: true })));
    work();
  },

  hush() {
    urgent.length = 0;
    caption = null;
    audio.pause();
  },
};

async function work() {
  if (isSpeaking) return;
  isSpeaking = true;
  for (let next; (next = urgent.shift() ?? takeCaption()); ) {
    // Browsers also refuse to play until the page has been touched.
    await say(next.hindi).catch((error) => next.wasAsked && error.name !== "AbortError" && speech.onFailure());
  }
  isSpeaking = false;
}

function takeCaption() {
  const taken = caption;
  caption = null;
  return taken?.expires > performance.now() ? taken : null;
}

async function say(hindi) {
  const response = await post("/api/speech", { hi: hindi });
  if (!response.ok) throw new Error("there is no speech");
  audio.src = URL.createObjectURL(await response.blob());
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
