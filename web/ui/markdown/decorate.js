/** Sets formulas and colours code. The libraries load at first need; until then, or if they fail, the source shows. */

import { make } from "../dom.js";

// Past these, a library could hold the page still for seconds.
const MAX_FORMULA_CHARACTERS = 10_000;
const MAX_CODE_CHARACTERS = 100_000;
const PENDING = "[data-tex], [data-language]";

/** @typedef {(element: HTMLElement, source: string, language: string) => void} Decorator */

/** @returns {Promise<Decorator>} */
async function loadMaths() {
  const href = new URL("../../vendor/katex/katex.css", import.meta.url).href;
  const styled = new Promise((onload, onerror) =>
    document.head.append(make("link", { rel: "stylesheet", href, onload, onerror })),
  );
  const [{ render }] = await Promise.all([import("../../vendor/katex/katex.js"), styled]);
  return (element, source) => {
    if (source.length > MAX_FORMULA_CHARACTERS) return;
    try {
      render(source, element, { displayMode: element.matches(".display"), strict: "ignore", maxSize: 30 });
    } catch (error) {
      Object.assign(element, { textContent: source, title: String(error) });
    }
  };
}

/** @returns {Promise<Decorator>} */
async function loadColours() {
  const { default: highlighter } = await import("../../vendor/highlight.js");
  return (element, source, language) => {
    if (source.length > MAX_CODE_CHARACTERS || !highlighter.getLanguage(language)) return;
    element.innerHTML = highlighter.highlight(source, { language }).value; // it escapes the source
  };
}

/** @type {Map<() => Promise<Decorator>, Decorator | Promise<Decorator>>} */
const decorators = new Map();

/** @param {Element} block */
export function decorateNow(block) {
  const pending = [...(block.matches(PENDING) ? [block] : []), ...block.querySelectorAll(PENDING)];
  for (const element of /** @type {HTMLElement[]} */ (pending)) {
    const { language = "" } = element.dataset;
    const load = language ? loadColours : loadMaths;
    const decorator = decorators.get(load) ?? start(load);
    if (decorator instanceof Promise) {
      decorator.then(() => decorateWhenNear(element));
      continue;
    }
    element.removeAttribute(language ? "data-language" : "data-tex");
    decorator(element, element.textContent, language);
  }
}

/** @param {() => Promise<Decorator>} load */
function start(load) {
  const loading = load()
    .catch((error) => () => console.warn("A library for replies is missing.", error))
    .then((decorator) => {
      decorators.set(load, decorator);
      return decorator;
    });
  decorators.set(load, loading);
  return loading;
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
      nearScreen.unobserve(target);
      decorateNow(target);
    }
  },
  { rootMargin: "800px", scrollMargin: "800px" },
);

/** @param {Element} block */
export function decorateWhenNear(block) {
  if (block.matches(PENDING) || block.querySelector(PENDING)) nearScreen.observe(block);
}
