import { defineConfig } from 'vitest/config';

const MINUTE = 60_000;
const FETCH_BINARIES = 'test/support/global-setup.ts';

function project(name: string, testTimeout: number, globalSetup: string[] = []) {
  const include = [`test/${name}/**/*.test.ts`];
  return { test: { name, include, testTimeout, hookTimeout: 5 * MINUTE, globalSetup } };
}

export default defineConfig({
  test: {
    // Every e2e file runs a control plane of its own, so more workers only fight over the CPU.
    maxWorkers: 2,
    projects: [
      project('unit', 2 * MINUTE),
      project('simulation', 10 * MINUTE),
      project('e2e', 5 * MINUTE, [FETCH_BINARIES]),
      project('interop', 10 * MINUTE, [FETCH_BINARIES]),
      project('faults', 30 * MINUTE, [FETCH_BINARIES, 'test/faults/rig/tally.ts']),
      project('bench', 60 * MINUTE, [FETCH_BINARIES]),
    ],
  },
});
