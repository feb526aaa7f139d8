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
  byId("problem").textContent = text;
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
