import { randomBytes } from 'node:crypto';
import { chmod, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { utf16fromString } from '@exodus/bytes/utf16.js';
import { fileError } from './files.ts';

function encodedLike(original: Uint8Array, text: string): Uint8Array | string {
  const encoding = getBOMEncoding(original);
  const marked = encoding ? `\ufeff${text}` : text;
  if (!encoding || encoding === 'utf-8') return marked;
  return encoding === 'utf-16le' ? utf16fromString(marked, 'uint8-le') : utf16fromString(marked, 'uint8-be');
}

/** Writes every new file beside its original first, so that a full disk changes none of them. */
export async function replaceFiles(contents: ReadonlyMap<string, string>): Promise<void> {
  const drafts = new Map<string, string>();
  let current = '';
  try {
    for (const [path, text] of contents) {
      current = path;
      const real = await realpath(path);
      const draft = join(dirname(real), `.${basename(real)}.${randomBytes(4).toString('hex')}`);
      drafts.set(draft, real);
      await writeFile(draft, encodedLike(await readFile(real), text), {
        flag: 'wx',
        mode: 0o600,
        flush: true,
      });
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
