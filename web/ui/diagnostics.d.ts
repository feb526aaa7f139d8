import "./notices.js";

declare module "./notices.js" {
  interface Notices {
    SpeedMeasured: {
      prefill_tokens: number;
      prefill_seconds: number;
      decode_tokens: number;
      decode_seconds: number;
      memory_bytes: number | null;
      error: string | null;
    };
  }
}
