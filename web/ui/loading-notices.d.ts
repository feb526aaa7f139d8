import "./notices.js";

declare module "./notices.js" {
  interface Choice {
    missing_bytes: number;
  }

  interface Notices {
    ChoreFailed: { error: string };
  }
}
