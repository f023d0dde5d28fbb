import pRetry from 'p-retry';
import { isConflict } from './errors.ts';

/** Tries again for up to 30 s, for as long as the failure is one that may pass. */
export function retryOnError<T>(
  mayPass: (error: unknown) => boolean,
  task: (isRetry: boolean) => Promise<T>,
): Promise<T> {
  return pRetry((attempt) => task(attempt > 1), {
    shouldRetry: ({ error }) => mayPass(error),
    retries: Infinity,
    maxRetryTime: 30_000,
    minTimeout: 5,
    maxTimeout: 250,
    randomize: true,
  });
}

/** As in client-go: `task` reads and writes, so that each attempt decides on what is stored now. */
export function retryOnConflict<T>(task: (isRetry: boolean) => Promise<T>): Promise<T> {
  return retryOnError(isConflict, task);
}
