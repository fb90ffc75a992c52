// The translate box. It forgets everything when it is closed or left alone.

import { $, pair, post } from "./common.js";
import { addKeyboard } from "./keyboard.js";
import { speech } from "./speech.js";

const NEXT_VISITOR_MS = 45_000;
const MAY_BE_WRONG = ["यह अनुवाद गलत हो सकता है। छोटे, सरल वाक्य लिखकर देखें।", "This may be wrong. Try short, simple sentences."];
const PLAIN_WORDS = [
  [/^spelt by sound, not translated: (.*)/, (words) => [`इन शब्दों का केवल उच्चारण लिखा है: ${words}`, `Written by sound, not translated: ${words}`]],
  [/figures/, () => ["संख्याएँ एक बार मिला लें।", "Please check the numbers."]],
];
const FAILURES = {
  413: ["यह बहुत लंबा है।", "That is too long."],
  429: ["कृपया थोड़ी देर बाद कोशिश करें।", "Please try again in a moment."],
  other: ["अभी अनुवाद नहीं हो सका।", "That could not be translated just now."],
};

const [dialog, form, field, hindi] = ["#translator", "#translator form", "#english", "#hindi"].map($);
let timer;
/** Rises whenever an answer on its way should no longer be shown. */
let turn = 0;

function show(text, warnings) {
  hindi.textContent = text;
  $("#listen").disabled = !text;
  $("#warnings").replaceChildren(...[...new Map(warnings)].map((warning) => pair("li", warning)));
}

function inPlainWords(warning) {
  const [pattern, words] = PLAIN_WORDS.find(([pattern]) => pattern.test(warning)) ?? [];
  return pattern ? words(warning.match(pattern)[1]) : MAY_BE_WRONG;
}

function clear() {
  turn += 1;
  form.reset();
  speech.drop(({ kind }) => kind === "asked");
  show("", []);
}

function leave() {
  clear();
  if (dialog.matches(":modal")) dialog.close();
}

function stayAwake() {
  clearTimeout(timer);
  timer = setTimeout(leave, NEXT_VISITOR_MS);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (!field.value.trim()) return field.focus();
  const ours = ++turn;
  form.ariaBusy = "true";
  const response = await post("/api/translate", { en: field.value }).catch(() => null);
  const reply = response?.ok ? await response.json().catch(() => null) : null;
  form.ariaBusy = "false";
  if (ours !== turn) return;
  show(reply?.hi ?? "", reply?.warnings.map(inPlainWords) ?? [FAILURES[response?.status] ?? FAILURES.other]);
};

field.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
};

// Clearing a field leaves its undo history, from which the next visitor could bring the text back.
addEventListener("beforeinput", (event) => event.inputType.startsWith("history") && event.preventDefault());

// Hindi beside English that has since changed would mislead.
field.oninput = () => {
  turn += 1;
  show("", []);
};

for (const activity of ["input", "pointerdown", "keydown"]) dialog.addEventListener(activity, stayAwake);
dialog.onclose = clear;
$("#open").onclick = () => {
  dialog.showModal();
  stayAwake();
};
$("#close").onclick = leave;
$("#clear").onclick = () => {
  clear();
  field.focus();
};
$("#listen").onclick = () => speech.ask(hindi.textContent);
addEventListener("pagehide", clear);
addKeyboard($("#keyboard"), field);

/** Without a camera the box is the page. */
export function standAlone(isAlone) {
  if (isAlone === document.body.classList.contains("alone")) return;
  document.body.classList.toggle("alone", isAlone);
  dialog.close();
  if (isAlone) dialog.show();
}
