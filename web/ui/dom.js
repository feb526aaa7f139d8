/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no ${kind.name} #${id}.`);
  return element;
}

/** @param {string} id */
export const byId = (id) => find(id, HTMLElement);

/**
 * Strings among the children stay text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} text an empty one hides the last */
export function showProblem(text) {
  if (byId("problem").textContent !== text) byId("problem").textContent = text;
}

/** @param {string} text a problem that is over; any other stays */
export function clearProblem(text) {
  if (byId("problem").textContent === text) showProblem("");
}

/** @param {string} text for screen readers alone */
export function announce(text) {
  byId("announcement").replaceChildren(make("p", {}, text));
}

/** @param {string} name of a symbol in icons.html.jinja */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  use.setAttribute("href", `#icon-${name}`);
  svg.append(use);
  return svg;
}

/**
 * @param {string} name of its icon
 * @param {string} label
 * @param {() => void} onclick
 */
export const iconButton = (name, label, onclick) =>
  make("button", { type: "button", className: "plain square", ariaLabel: label, title: label, onclick }, icon(name));

/** @param {HTMLTextAreaElement} box */
export function fitHeight(box) {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

/**
 * Keys that belong to an input method's composition are left to it, and so is Shift+Enter.
 * @param {HTMLElement} box
 * @param {() => void} onEnter
 * @param {() => void} [onEscape]
 */
export function onEnterAndEscape(box, onEnter, onEscape) {
  box.addEventListener("keydown", (event) => {
    // Safari ends a composition before its Enter arrives, and marks that key with 229.
    if (event.shiftKey || event.isComposing || event.keyCode === 229) return;
    const act = { Enter: onEnter, Escape: onEscape }[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  });
}

/**
 * The URL lives only until the image has loaded: opened in a tab of its own, an SVG would run its scripts.
 * @param {Blob} blob
 * @param {string} type
 * @param {string} alt
 */
export function imageOf(blob, type, alt) {
  const image = make("img", { alt, src: URL.createObjectURL(new Blob([blob], { type })) });
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  return image;
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function offerDownload(blob, name) {
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Lets the arrow keys, Home and End move through a list.
 * @param {KeyboardEvent} event
 * @param {HTMLElement[]} items
 * @param {Element | null} from
 */
export function moveFocus(event, items, from = document.activeElement) {
  const place = items.indexOf(/** @type {HTMLElement} */ (from));
  const next = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  items.at(next % items.length)?.focus();
}
