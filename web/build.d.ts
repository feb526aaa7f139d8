/** Written above service-worker.js by the site build. */
declare const BUILD: {
  version: string;
  /** The files at the top of the site, whose names have no version. */
  pages: string[];
  /** Each other file's path and subresource integrity. */
  files: Record<string, string>;
};
