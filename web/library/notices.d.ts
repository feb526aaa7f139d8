/** The notices of `tabmind.browser.completions`. */

import "../ui/notices.js";

declare module "../ui/notices.js" {
  interface Notices {
    Output: { body: object };
    Completed: { failure: { status: number; message: string; param: string | null; code: string | null } | null };
  }
}
