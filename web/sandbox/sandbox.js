/** Runs untrusted code over a copy of the workspace. Each run has a sandbox of its own, started ahead if possible. */

/** @import {Absent, Files, Job, Result} from "./protocol.js" */
/** @import {Package, RuntimeName} from "./supplies.js" */

import { Cell } from "./cell.js";
import { fetchArchives, fetchCatalogue, fetchKit } from "./supplies.js";

const SPARE_LIFE_MS = 5 * 60 * 1000;

/** @type {Map<RuntimeName, Promise<Cell | null>>} */
const spares = new Map();

/**
 * @param {Job} job
 * @param {Files} files the whole workspace
 * @param {AbortSignal} [signal]
 * @returns {Promise<Result>} never rejects
 */
export function run(job, files, signal = new AbortController().signal) {
  return new Promise((resolve) => {
    /** @param {string} error */
    const fail = (error) => resolve({ output: "", error, written: new Map(), deleted: [] });
    // A task later, so that a run that has begun can answer with its output so far.
    signal.addEventListener("abort", () => setTimeout(fail, 0, "Stopped."));
    runWithPackages(job, files, signal).then(resolve, (error) =>
      fail(signal.aborted ? "Stopped." : `The sandbox could not start: ${error.message}`),
    );
  });
}

/**
 * A run changes nothing until it ends, so one that turns out to need another package simply starts again.
 * @param {Job} job
 * @param {Files} files
 * @param {AbortSignal} signal
 */
async function runWithPackages(job, files, signal) {
  signal.throwIfAborted();
  const runtime = job.kind === "bash" ? "shell" : "python";
  const catalogue = job.kind === "bash" ? {} : await fetchCatalogue();
  /** @type {Map<string, Package>} */
  const wanted = new Map();
  /** @type {Map<string, string>} */
  const failures = new Map();
  let modules = importsOf("code" in job ? job.code : "source" in job ? job.source : "");
  while (true) {
    for (const [name, entry] of Object.entries(catalogue)) {
      if (!entry.imports.some((module) => modules.includes(module))) continue;
      await fetchArchives([entry]).then(
        () => wanted.set(name, entry),
        (error) => failures.set(name, `${name} could not be fetched: ${error.message}`),
      );
    }
    const packages = Object.entries(catalogue).filter(([name]) => wanted.has(name));
    const cell = await takeCell(runtime, packages);
    if (signal.aborted) cell.close();
    signal.throwIfAborted();
    /** @type {Absent} */
    const absent = {};
    for (const [name, { imports }] of Object.entries(catalogue))
      for (const module of cell.packages.has(name) ? [] : imports) absent[module] = failures.get(name) ?? null;
    const { needs, ...result } = await cell.run(job, files, absent, signal);
    if (needs === undefined || absent[needs] !== null) {
      keepSpare(runtime, packages);
      return result;
    }
    modules = [needs];
  }
}

/**
 * Only a guess, to spare most jobs a second start.
 * @param {string} code
 */
function importsOf(code) {
  return [...code.matchAll(/(?:^|;)[ \t]*(?:import[ \t]+([\w., \t]+)|from[ \t]+(\w+))/gm)].flatMap(
    ([, names, source]) => (names ?? source).split(/\W+/),
  );
}

/**
 * @param {RuntimeName} runtime
 * @param {[string, Package][]} packages
 */
async function takeCell(runtime, packages) {
  const pending = spares.get(runtime);
  spares.delete(runtime);
  const spare = await pending;
  if (spare && (await spare.answers())) {
    if (packages.every(([name]) => spare.packages.has(name))) return spare;
    // Adding to other packages could replace a numpy that is already imported.
    if (!spare.packages.size) return stock(spare, packages);
  }
  spare?.close();
  return newCell(runtime, packages);
}

/**
 * @param {RuntimeName} runtime
 * @param {[string, Package][]} packages
 */
async function newCell(runtime, packages) {
  return stock(new Cell(await fetchKit(runtime)), packages);
}

/**
 * @param {Cell} cell
 * @param {[string, Package][]} packages
 */
async function stock(cell, packages) {
  if (!packages.length) return cell;
  const archives = await fetchArchives(packages.map(([, entry]) => entry)).catch((error) => {
    cell.close();
    throw error;
  });
  cell.send({ type: "install", archives, modules: packages.map(([, entry]) => entry.preload) });
  cell.packages = new Set(packages.map(([name]) => name));
  return cell;
}

/**
 * The next run is likely to want what this one did, and the model takes seconds to write it.
 * @param {RuntimeName} runtime
 * @param {[string, Package][]} packages
 */
function keepSpare(runtime, packages) {
  if (spares.has(runtime)) return;
  const spare = newCell(runtime, packages).catch(() => null); // the next run meets the same fault, and reports it
  spares.set(runtime, spare);
  setTimeout(async () => {
    if (spares.get(runtime) !== spare) return;
    spares.delete(runtime);
    (await spare)?.close();
  }, SPARE_LIFE_MS);
}
