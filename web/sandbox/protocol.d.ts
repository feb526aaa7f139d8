/** What the page and a sandbox say to each other. */

export type Files = Map<string, Uint8Array>;

export type Job = { seconds?: number } & (
  | { kind: "python"; code: string }
  | { kind: "bash"; command: string }
  | { kind: "describe_tools"; source: string }
  | { kind: "call_tool"; source: string; name: string; arguments: Record<string, unknown> }
);

export type Result = { output: string; error: string | null; written: Files; deleted: string[] };

/** A runtime's code. Each module imports only those before it, and the last is the entry. */
export type Kit = { frame: string; loader: string; modules: Map<string, string>; binaries: Map<string, ArrayBuffer> };

/** For each module that is not installed: why it can't be had, or null if the page can fetch it. */
export type Absent = Record<string, string | null>;

export type Order =
  | { type: "install"; archives: ArrayBuffer[]; modules: string[] }
  | { type: "run"; job: Job; files: Files; absent: Absent };

/** How a run ended. `needs` names a module to install before the job is run again. */
export type Ending = { error: string | null; needs?: string };

export type Report =
  | { type: "started" }
  | { type: "output"; text: string }
  | ({ type: "ended"; written?: Files; deleted?: string[] } & Ending);

export interface Runtime {
  install?(archives: ArrayBuffer[], modules: string[]): Promise<void>;
  put(path: string, content: Uint8Array): void;
  run(job: Job, print: (text: string) => void, absent: Absent): Promise<Ending>;
  /** The workspace's regular files, by relative path. */
  files(): AsyncIterable<[string, Uint8Array]>;
}
