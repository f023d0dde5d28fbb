import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Proof } from '../../controller/fence/proof.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => void vi.useRealTimers());

test.for([
  { first: true, takesMs: 0, laterMs: 999, isProbed: false },
  { first: true, takesMs: 0, laterMs: 1000, isProbed: true },
  { first: true, takesMs: 600, laterMs: 400, isProbed: true },
  { first: false, takesMs: 0, laterMs: 0, isProbed: true },
])(
  'a probe holds for a second from its start, if it passed: %o',
  async ({ first, takesMs, laterMs, isProbed }) => {
    const proof = new Proof();
    const slowProbe = async () => {
      vi.advanceTimersByTime(takesMs);
      return first;
    };
    expect(await proof.holdsOr(slowProbe)).toBe(first);
    vi.advanceTimersByTime(laterMs);
    const failing = vi.fn(async () => false);
    expect(await proof.holdsOr(failing)).toBe(!isProbed);
    expect(failing).toHaveBeenCalledTimes(Number(isProbed));
  },
);
