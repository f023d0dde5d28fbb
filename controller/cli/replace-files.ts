import { randomBytes } from 'node:crypto';
import { chmod, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fileError } from './files.ts';

/** Writes every new file beside its original first, so that a full disk changes none of them. */
export async function replaceFiles(contents: ReadonlyMap<string, Uint8Array>): Promise<void> {
  const drafts = new Map<string, string>();
  let current = '';
  try {
    for (const [path, bytes] of contents) {
      current = path;
      const real = await realpath(path);
      const draft = join(dirname(real), `.${basename(real)}.${randomBytes(4).toString('hex')}`);
      drafts.set(draft, real);
      await writeFile(draft, bytes, { flag: 'wx', mode: 0o600, flush: true });
      await chmod(draft, (await stat(real)).mode);
    }
    for (const [draft, real] of drafts) {
      current = real;
      await rename(draft, real);
    }
  } catch (error) {
    await Promise.allSettled([...drafts.keys()].map((draft) => rm(draft)));
    throw fileError(current, error);
  }
}
