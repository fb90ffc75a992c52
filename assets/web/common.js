// What both pages need. Text only ever goes in through textContent.

const RETRY_MS = 1000;
const REQUEST_PATIENCE_MS = 60_000;

export const STATES = {
  ok: ["लाइव", "Live"],
  starting: ["शुरू हो रहा है", "Starting"],
  offline: ["फिर से जुड़ रहा है", "Reconnecting"],
  paused: ["रुका हुआ है", "Paused"],
  cannot_see: ["कैमरा ढका है या अँधेरा है", "The camera is covered, or it is dark"],
  camera_lost: ["कैमरे से संपर्क टूट गया है", "The camera is disconnected"],
  no_camera: ["अनुवाद", "Translation"],
};

export const $ = (selector) => document.querySelector(selector);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function pair(tag, [hindi, english]) {
  return element(tag, { className: "pair" }, element("span", { lang: "hi" }, hindi), " ", element("span", {}, english));
}

/** Leaves unchanged text alone, or a screen reader would say it again. */
export function setPair(target, texts) {
  texts.forEach((text, index) => {
    if (target.children[index].textContent !== text) target.children[index].textContent = text;
  });
}

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(REQUEST_PATIENCE_MS) });
}

/** Asks for one frame after another while the page can be seen, so none is encoded for nobody. */
export async function showPictures(image, isWanted = () => true) {
  for (;;) {
    try {
      if (document.hidden || !isWanted()) throw new Error("nobody is looking");
      const response = await fetch("/api/picture", { signal: AbortSignal.timeout(10 * RETRY_MS) });
      if (response.status !== 200) throw new Error("there is no picture");
      const earlier = image.src;
      image.src = URL.createObjectURL(await response.blob());
      URL.revokeObjectURL(earlier);
      await image.decode();
      image.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
      image.hidden = false;
    } catch {
      // An old picture would pass for a live one.
      image.hidden = true;
      await sleep(RETRY_MS / 2);
    }
  }
}
