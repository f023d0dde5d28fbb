import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const LARGE_HEAP_BYTES = 120 * 2 ** 20;
const CHECK_MS = 1000;

/**
 * The heap is mostly cache, and V8 would let it grow to four times that before it collects.
 * A small heap keeps more headroom, as frequent collections would cost it CPU and save little.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=60');
  const timer = setInterval(() => {
    if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
    setFlagsFromString('--heap-growing-percent=15');
    clearInterval(timer);
  }, CHECK_MS).unref();
}
