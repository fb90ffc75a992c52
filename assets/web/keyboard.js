// Letters on the screen, because a Linux kiosk has no touch keyboard of its own.

import { element } from "./common.js";

const ROWS = ["1234567890", "qwertyuiop", "asdfghjkl'", "⇧zxcvbnm?⌫", ":, .-"];
const ICONS = { "⇧": "Aa", "⌫": "‹ del", " ": "space" };

export function addKeyboard(panel, field) {
  let isShifted = false;

  function press(key) {
    const { selectionStart: start, selectionEnd: end, value } = field;
    if (key === "⌫") {
      field.setRangeText("", start === end ? Math.max(0, start - 1) : start, end, "end");
    } else if (key !== "⇧" && value.length < field.maxLength) {
      field.setRangeText(isShifted || start === 0 ? key.toUpperCase() : key, start, end, "end");
    }
    isShifted = key === "⇧" && !isShifted;
    panel.classList.toggle("shifted", isShifted);
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const button = (key) => {
    const className = key === " " ? "space" : key in ICONS ? "control" : "letter";
    return element("button", { type: "button", tabIndex: -1, className, onclick: () => press(key) }, ICONS[key] ?? key);
  };
  panel.append(...ROWS.map((row) => element("div", {}, ...[...row].map(button))));
  // The caret stays in the field.
  panel.onmousedown = (event) => event.preventDefault();
}
