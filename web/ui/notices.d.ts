/** What the worker sends: the dataclasses of `tabmind.events` and `tabmind.browser.notices`, as far as they are read. */

export interface Stats {
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  capacity: number;
  first_token_seconds: number | null;
  tokens_per_second: number | null;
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
  GenerationStart: { input_tokens: number; capacity: number };
  ContextTrimmed: { dropped_turns: number };
  PrefillProgress: { done: number; total: number };
  ThinkingDelta: { text: string };
  TextDelta: { text: string };
  GenerationProgress: { stats: Stats };
  GenerationEnd: { reason: "stop" | "length" | "cancelled"; stats: Stats };
  ReplyFailed: { error: string };
}
