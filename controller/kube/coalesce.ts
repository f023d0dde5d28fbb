/**
 * Lets overlapping callers share one run of `read`. A caller only ever joins a run that has not
 * started yet, so what it gets is never older than its call.
 */
export function coalesce<T>(read: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next === undefined) {
      next = running.then(() => {
        next = undefined;
        return read();
      });
      running = next.catch(() => undefined);
    }
    return next;
  };
}
