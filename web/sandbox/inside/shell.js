/** Bash, on just-bash. */

/** @import {Runtime} from "../protocol.js" */

import { Bash, getCommandNames, InMemoryFs } from "../../vendor/bash/just-bash.js";
import { DISK_BYTES, MB, SHELL_HEAP_BYTES, WORKSPACE, WORKSPACE_BYTES } from "../limits.js";
import { outOfMemory } from "./meter.js";

// html-to-markdown needs a DOM.
const commands = /** @type {import("just-bash").CommandName[]} */ (
  getCommandNames().filter((name) => name !== "html-to-markdown")
);
const executionLimits = { maxLiveBytes: SHELL_HEAP_BYTES, maxStringLength: 32 * MB, maxOutputSize: 128 * MB };

/** @returns {Promise<Runtime>} */
export async function start() {
  const fs = new InMemoryFs({}, { maxTotalBytes: WORKSPACE_BYTES + DISK_BYTES });
  const bash = new Bash({ fs, cwd: WORKSPACE, env: { HOME: WORKSPACE }, commands, executionLimits });
  fs.mkdirSync("/tmp", { recursive: true });
  return {
    put: (path, content) => fs.writeFileSync(`${WORKSPACE}/${path}`, content),
    async run(job, print) {
      if (job.kind !== "bash") throw new TypeError(`The shell can't run a job of kind ${job.kind}.`);
      const { stdout, stderr, exitCode } = await bash
        .exec(job.command, { rawScript: true, signal: outOfMemory })
        .catch((error) => ({ stdout: "", stderr: `bash: ${error.message}\n`, exitCode: 1 }));
      print(stdout);
      print(stderr);
      if (outOfMemory.aborted) return { error: `The shell's memory limit of ${SHELL_HEAP_BYTES / MB} MB was reached.` };
      return { error: exitCode ? `Exit status ${exitCode}` : null };
    },
    async *files() {
      for (const path of fs.getAllPaths()) {
        if (!path.startsWith(`${WORKSPACE}/`) || (await fs.realpath(path).catch(() => null)) !== path) continue;
        // A copy, as the file may be a view of a larger buffer.
        if ((await fs.lstat(path)).isFile)
          yield [path.slice(WORKSPACE.length + 1), (await fs.readFileBuffer(path)).slice()];
      }
    },
  };
}
