import { existsSync, mkdirSync, mkdtempSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from './process.ts';

/** The commit of the last release. What it has stored must open, and its commands must keep working. */
const RELEASED = '0145746';
const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Builds the last release from the repository's history, with its own lockfile, once. Gives its command's path. */
export async function buildReleased(): Promise<string> {
  const cache = join(ROOT, 'node_modules/.cache');
  const folder = join(cache, `released-${RELEASED}`);
  if (!existsSync(folder)) {
    mkdirSync(cache, { recursive: true });
    const cwd = mkdtempSync(`${folder}-`);
    const steps = [
      ['git', '-C', ROOT, 'archive', '--output', join(cwd, 'source.tar'), RELEASED],
      ['tar', '-xf', 'source.tar'],
      ['npm', 'ci', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline'],
      ['npm', 'run', 'build'],
    ];
    for (const [program, ...args] of steps) {
      const { code, stdout, stderr } = await run(program!, args, { cwd });
      if (code !== 0) throw new Error(`cannot build ${RELEASED}: ${program} failed:\n${stdout}${stderr}`);
    }
    renameSync(cwd, folder);
  }
  return join(folder, 'dist/cli/main.js');
}
