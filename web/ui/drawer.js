/** Showing and hiding the sidebar, which on a narrow screen lies over the page. */

import { byId } from "./dom.js";

const narrow = matchMedia("(max-width: 46rem)");
const toggle = byId("menu");

/** @param {boolean} open */
export function showSidebar(open) {
  toggle.ariaExpanded = String(open);
  document.body.dataset.sidebar = open ? "open" : "closed";
  byId("chat").inert = open && narrow.matches;
}

/** For when what the user chose in it is behind it. */
export function leaveSidebar() {
  if (narrow.matches) showSidebar(false);
}

function close() {
  showSidebar(false);
  toggle.focus();
}

export function startDrawer() {
  showSidebar(!narrow.matches);
  narrow.onchange = () => showSidebar(!narrow.matches);
  toggle.onclick = () => {
    showSidebar(true);
    byId("hide-sidebar").focus();
  };
  byId("hide-sidebar").onclick = byId("scrim").onclick = close;
  byId("sidebar").addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !narrow.matches || event.defaultPrevented || document.querySelector(":popover-open"))
      return;
    event.preventDefault();
    close();
  });
}
