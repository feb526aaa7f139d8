/** Readers of values that may be damaged or come from a file. They keep what is sound and drop the rest. */

/** @typedef {(value: any) => unknown} Reader gives what is sound of a value, or undefined */

/** @type {(isSound: (value: any) => boolean) => Reader} */
export const when = (isSound) => (value) => (isSound(value) ? value : undefined);
/** @type {(read: Reader) => Reader} */
export const orNull = (read) => (value) => (value === null ? null : read(value));
/** @type {(read: Reader) => Reader} */
export const listOf = (read) => (value) => (Array.isArray(value) ? value.map(read).filter(Boolean) : undefined);
/** @type {(readerOf: (name: string) => Reader | null) => Reader} */
export const recordOf = (readerOf) => (value) => {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return undefined;
  const entries = Object.entries(value).map(([name, field]) => [name, readerOf(name)?.(field)]);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
};
/** @type {(readers: Record<string, Reader>) => Reader} */
export const someOf = (readers) => recordOf((name) => (Object.hasOwn(readers, name) ? readers[name] : null));
/** @type {(readers: Record<string, Reader>) => Reader} */
export const allOf = (readers) => (value) =>
  when((fields) => Object.keys(readers).every((name) => name in (fields ?? {})))(someOf(readers)(value));

export const text = when((value) => typeof value === "string");
export const flag = when((value) => typeof value === "boolean");
export const number = orNull(when(Number.isFinite));
export const count = orNull(when((value) => Number.isSafeInteger(value) && value >= 0));
