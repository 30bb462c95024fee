// Building elements. Every string becomes a text node, so nothing that a user named is ever markup.

/** Control codes, line separators, and whatever changes the direction of the text around it. */
const ACTIVE_LETTERS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/**
 * Shows what a browser would obey or hide, as the terminal's report does.
 * @param {string} text
 */
function printable(text) {
  return text.replace(ACTIVE_LETTERS, (letter) =>
    letter === "\n" ? "\\n" : `\\u{${letter.charCodeAt(0).toString(16)}}`,
  );
}

/**
 * Replaces an element's children. What is false, empty or absent is left out.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...Content} content
 */
function fill(parent, ...content) {
  /** @param {Content} item */
  const add = (item) => {
    if (Array.isArray(item)) item.forEach(add);
    else if (item) parent.append(typeof item === "string" ? printable(item) : item);
  };
  parent.replaceChildren();
  add(content);
  return parent;
}

/**
 * @template {Element} Target
 * @param {Target} target
 * @param {Attributes} attributes
 */
function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, printable(String(value)));
  return target;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Content} content
 */
function element(tag, classes, ...content) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  return fill(made, content);
}

/**
 * @param {string} classes
 * @param {...Content} content
 */
function div(classes, ...content) {
  return element("div", classes, content);
}

/**
 * @param {string} classes
 * @param {...Content} content
 */
function span(classes, ...content) {
  return element("span", classes, content);
}

/**
 * @param {string} classes
 * @param {Content} label
 * @param {() => void} action
 */
function button(classes, label, action) {
  const made = withAttributes(element("button", classes, label), { type: "button" });
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} label
 * @param {() => void} onInput
 */
function searchBox(label, onInput) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" };
  const box = withAttributes(element("input", ""), attributes);
  box.addEventListener("input", onInput);
  return box;
}

/**
 * Buttons of which one is pressed, at first the first.
 * @param {string} label
 * @param {string[]} choices
 * @param {(index: number) => void} choose
 */
function switcher(label, choices, choose) {
  /** @param {number} chosen */
  const press = (chosen) => {
    for (const [index, each] of buttons.entries())
      each.setAttribute("aria-pressed", String(index === chosen));
  };
  const buttons = choices.map((choice, index) =>
    button("", choice, () => {
      press(index);
      choose(index);
    }),
  );
  press(0);
  return withAttributes(div("switcher", buttons), { role: "group", "aria-label": label });
}

/**
 * A titled part of the page, or nothing if it has no content.
 * @param {"h2" | "h3"} level
 * @param {string} title
 * @param {...Content} content
 */
function section(level, title, ...content) {
  const made = element("section", "", element(level, "", title), content);
  return made.childNodes.length > 1 && made;
}

/**
 * A table that scrolls sideways where it must.
 * @param {Column[]} columns
 * @param {Content} rows
 */
function table(columns, rows) {
  const heading = element(
    "tr",
    "",
    columns.map(([title, classes]) => element("th", classes, title)),
  );
  return div("scrolls", element("table", "", element("thead", "", heading), element("tbody", "", rows)));
}

/**
 * @param {Column[]} columns
 * @param {Content[]} cells
 */
function tableRow(columns, cells) {
  return element(
    "tr",
    "",
    columns.map(([, classes], index) => element("td", classes, cells[index])),
  );
}

/**
 * The first items, and a button for more. Only what is shown is ever built.
 * @template Item
 * @param {Element} parent Gets the items.
 * @param {Item[]} items
 * @param {number} first
 * @param {(item: Item) => Element} build
 */
function paged(parent, items, first, build) {
  let shown = 0;
  /** @param {number} count */
  const show = (count) => {
    for (const item of items.slice(shown, shown + count)) parent.append(build(item));
    shown += count;
    const left = items.length - shown;
    more.hidden = left <= 0;
    fill(
      more,
      left <= step ? `Show ${grouped(left)} more` : `Show ${grouped(step)} more of ${grouped(left)}`,
    );
  };
  const step = 20 * first;
  const more = button("more", "", () => show(step));
  show(first);
  return more;
}

/**
 * A bar whose length is a share, from 0 to 1.
 * @param {number} share
 */
function shareBar(share) {
  const part = span("");
  part.style.width = `${100 * clamp(share, 0, 1)}%`;
  return span("share-bar", part);
}

/**
 * A reason with its remedy.
 * @param {{reason?: string | null, remedy?: string | null}} why
 */
function reasonText({ reason, remedy }) {
  return [withCode(reason ?? ""), remedy && span("remedy", element("b", "", "Remedy: "), withCode(remedy))];
}

/**
 * Messages put commands in backticks.
 * @param {string} text
 */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

/**
 * For the terminal's notes, where they stand among sentences. A first word such as `libc.so:` keeps its case.
 * @param {string} text
 */
function capitalised(text) {
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}

/** @param {string} note */
function sentence(note) {
  return `${capitalised(note)}.`;
}

/**
 * @param {string} classes
 * @param {Content[]} items
 */
function noteList(classes, items) {
  const notes = items
    .filter(Boolean)
    .map((item) => element("li", "", typeof item === "string" ? withCode(item) : item));
  return notes.length > 0 && element("ul", `notes ${classes}`, notes);
}
