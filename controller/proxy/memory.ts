import { setFlagsFromString } from 'node:v8';

/**
 * A sidecar holds almost nothing, while V8's defaults suit a large heap. Call this before the proxy's modules are
 * loaded, since loading them is what first grows the heap.
 */
export function keepMemorySmall(): void {
  // The young generation would grow to 32 MiB and stay there.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=20');
  // Optimising undici's HTTP parser takes 25 MiB that is never given back, and it is 1% of the work.
  setFlagsFromString('--no-wasm-tier-up');
  setFlagsFromString('--no-wasm-dynamic-tiering');
}
