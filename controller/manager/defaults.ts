/** Gentle enough for a production cluster. */
export const DEFAULTS = { qps: 50, concurrency: 4, maxHandovers: 4, leaseSeconds: 15 };
