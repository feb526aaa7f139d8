/** What the worker sends: the dataclasses of `tabmind.events` and `tabmind.browser.notices`, as far as they are read. */

export interface Stats {
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  capacity: number;
  first_token_seconds: number | null;
  tokens_per_second: number | null;
}

export interface RunStats extends Omit<Stats, "capacity"> {
  context_tokens: number;
  tool_seconds: number;
  total_seconds: number;
  memory_bytes: number | null;
}

export interface ToolCall {
  id: string;
  name: string;
  arguments: Record<string, unknown>;
}

export interface Message {
  role: "user" | "assistant" | "tool";
  content: string;
  reasoning: string;
  tool_calls: ToolCall[];
  tool_call_id: string;
}

export interface Change {
  id: string;
  files: { path: string; kind: string; diff: string }[];
}

export interface ToolResult {
  message: Message;
  seconds: number;
  change: Change | null;
  images: { path: string; media_type: string; base64: string }[];
}

export interface Choice {
  offer: {
    name: string;
    licence: string;
    credit: string;
    thinks: boolean;
    calls_tools: boolean;
    export: { source_bytes: number; ram_bytes: number; seconds: number; installs_tools: boolean } | null;
  };
  plan: {
    label: string;
    why: string;
    size: number;
    size_is_exact: boolean;
    context: number;
    context_choices: Record<number, number>;
    obstacle: string | null;
  };
  stored: boolean;
  stored_bytes: number;
}

export interface Notices {
  Choices: { choices: Choice[]; online: boolean };
  Loading: { model: string; step: string; done: number; total: number; unit: "steps" | "bytes" };
  Loaded: { model: string; label: string; warning: string; capacity: number; defaults: Record<string, unknown> };
  Parked: { model: string };
  Unloaded: { error: string | null; model: string | null };
  Reading: { text: string };
  PassagesFound: { passages: import("./attachments.js").Passage[] };
  GenerationStart: { input_tokens: number; capacity: number };
  ContextTrimmed: { dropped_turns: number; shortened_results: number };
  PrefillProgress: { done: number; total: number };
  ThinkingDelta: { text: string };
  TextDelta: { text: string };
  GenerationProgress: { stats: Stats };
  GenerationEnd: { reason: "stop" | "length" | "cancelled" | "tool_calls"; stats: Stats; message: Message };
  ToolCallStart: { name: string };
  ToolCallExecuting: { call: ToolCall };
  ToolCallCompleted: ToolResult;
  ToolCallFailed: ToolResult;
  ToolsLeftOut: { problems: string[] };
  RunEnd: { reason: "stop" | "length" | "cancelled" | "step_limit"; stats: RunStats };
  ReplyFailed: { error: string };
}
