/** Written above service-worker.js by the site build: each file's path and subresource integrity. */
declare const BUILD: { version: string; files: Record<string, string> };
