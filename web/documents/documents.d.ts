/** The dataclasses of `tabmind.documents.records`, and the notices of `tabmind.browser.documents`. */

export interface Attachment {
  path: string;
  sha256: string;
  size: number;
  pages: number;
  text: string;
  note: string;
}

export interface Passage {
  path: string;
  page: number;
  line: number;
  text: string;
  note: string;
}

declare module "../ui/notices.js" {
  interface Notices {
    FileProgress: { ticket: string; text: string };
    Indexing: { text: string };
  }
}
