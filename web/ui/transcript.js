/** Draws the branch that a thread is on, and keeps its end in view until the user scrolls away. */

import { byId, make } from "./dom.js";
import { ReplyView } from "./reply-view.js";
import { Turn } from "./turn.js";

/** @import {StoredMessage} from "../storage/conversations.js" */
/** @import {Thread} from "./thread.js" */

// The turns that may be on screen are drawn at once, and the older ones in slices that leave the page responsive.
const FIRST_TURNS = 12;
const SLICE_MS = 10;
const NEAR_END_PIXELS = 30;

const scroller = byId("scroller");
const holder = byId("transcript");
let following = true;
let lastTop = 0;

export function scrollToEnd() {
  following = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

function noteScrolling() {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  const left = scrollHeight - scrollTop - clientHeight;
  // Even a small step up lets go. A page that shrinks moves up too, but stays at its end.
  if (scrollTop < lastTop) following &&= left < 2;
  else if (scrollTop > lastTop) following ||= left < NEAR_END_PIXELS;
  lastTop = scrollTop;
  byId("to-end").hidden = following || left < clientHeight / 4 || !holder.querySelector(".turn");
}

scroller.addEventListener("scroll", noteScrolling);
holder.addEventListener("click", () => {
  following &&= Boolean(holder.querySelector('[aria-busy="true"]'));
});
byId("to-end").onclick = () => {
  scrollToEnd();
  byId("message").focus();
};
const growth = new ResizeObserver(() => {
  noteScrolling();
  if (following && holder.querySelector(".turn")) scrollToEnd();
});
growth.observe(holder);
growth.observe(scroller);

export class Transcript {
  #element = make("div");
  /** @type {Turn[]} */
  #turns = [];
  #timer = 0;

  /**
   * @param {Thread} thread
   * @param {import("./turn.js").Actions} actions
   */
  constructor(thread, actions) {
    this.thread = thread;
    this.actions = actions;
  }

  get isShown() {
    return this.#element.isConnected;
  }

  /** @param {boolean} busy */
  set isBusy(busy) {
    this.#element.classList.toggle("busy", busy);
  }

  /** @param {string} [id] the message to scroll to, in place of the end */
  show(id) {
    holder.replaceChildren(this.#element);
    const turn = this.draw(id);
    if (!turn) return scrollToEnd();
    turn.element.scrollIntoView({ block: "start" });
    turn.element.animate({ background: ["var(--tint)", "transparent"] }, 2000);
    [following, lastTop] = [false, scroller.scrollTop];
  }

  /**
   * @param {string} [id] a message that must be drawn at once
   * @returns {Turn | undefined} that message's
   */
  draw(id) {
    const groups = this.#groups();
    const kept = this.#turns.findIndex((turn, index) => turn.first !== groups[index]?.[0]);
    if (kept >= 0) for (const turn of this.#turns.splice(kept)) turn.element.remove();
    for (const [first] of groups.slice(this.#turns.length)) {
      const turn = new Turn(first, this.actions);
      this.#turns.push(turn);
      this.#element.append(turn.element);
    }
    const wanted = groups.findIndex((group) => group.some((message) => message.id === id));
    let next = groups.length - 1;
    const drawNext = () => {
      const group = groups[next];
      this.#turns[next].draw(group, this.thread.siblings(group[0]), groups[next - 1]?.[0].passages);
      next--;
    };
    while (next >= 0 && (next >= groups.length - FIRST_TURNS || (wanted >= 0 && next >= wanted))) drawNext();

    const drawSlice = () => {
      if (next < 0 || !this.isShown) return;
      const anchor = this.#turns[next + 1].element;
      const [top, until] = [anchor.getBoundingClientRect().top, performance.now() + SLICE_MS];
      while (next >= 0 && performance.now() < until) drawNext();
      scroller.scrollTop += anchor.getBoundingClientRect().top - top; // where the browser does not hold the view itself
      this.#timer = setTimeout(drawSlice, SLICE_MS);
    };
    clearTimeout(this.#timer);
    this.#timer = setTimeout(drawSlice, SLICE_MS);
    return this.#turns[wanted];
  }

  /** @returns {StoredMessage[][]} the messages of each turn; a fork starts one, so that it gets its arrows */
  #groups() {
    /** @type {StoredMessage[][]} */
    const groups = [];
    for (const message of this.thread.path) {
      const last = groups.at(-1);
      const forks = message.role !== "tool" && this.thread.siblings(message).length > 1;
      if (!last || last[0].role === "user" || message.role === "user" || forks) groups.push([message]);
      else last.push(message);
    }
    return groups;
  }

  /** The branch ends in a reply that is about to grow. */
  streamLast() {
    this.draw();
    const view = this.#turns.at(-1)?.view;
    if (!(view instanceof ReplyView)) throw new Error("The branch does not end in a reply.");
    view.begin();
    return view;
  }

  editLastQuestion() {
    this.#turns.findLast(({ first }) => first.role === "user")?.edit();
  }
}
