/** The one pop-up menu. */

import { byId, icon, make, moveFocus } from "./dom.js";

const GAP = 4;
const menu = byId("popup");

menu.onkeydown = (event) => {
  if (event.key === "Tab") menu.hidePopover();
  else moveFocus(event, [...menu.querySelectorAll("button")]);
};

/**
 * @param {HTMLElement} opener
 * @param {[icon: string, label: string, act: () => void][]} items
 */
export function showMenu(opener, items) {
  const buttons = items.map(([name, label, act]) => {
    const button = make("button", { className: "plain", role: "menuitem" }, icon(name), label);
    button.onclick = () => {
      menu.hidePopover();
      act();
    };
    return button;
  });
  menu.replaceChildren(...buttons);
  menu.showPopover();
  const { left, top, bottom } = opener.getBoundingClientRect();
  const fitsBelow = bottom + GAP + menu.offsetHeight < innerHeight;
  menu.style.top = `${Math.max(GAP, fitsBelow ? bottom + GAP : top - GAP - menu.offsetHeight)}px`;
  menu.style.left = `${Math.max(GAP, Math.min(left, innerWidth - menu.offsetWidth - GAP))}px`;
  buttons[0].focus();
}
