import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { UserError } from './errors.ts';

export const MAX_FILE_MIB = 32;
export const MAX_FILE_BYTES = MAX_FILE_MIB * 1024 * 1024;

export function tooLarge(fileName: string): UserError {
  return new UserError(`${fileName}: larger than ${MAX_FILE_MIB} MiB; split it into several files`);
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line += 1;
  return line;
}

/** UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell writes. */
export function decodeText(input: Uint8Array | string, fileName: string): string {
  if (input.length > MAX_FILE_BYTES) throw tooLarge(fileName);
  if (typeof input === 'string') return input.replace(/^\ufeff/, '');
  const text = legacyHookDecode(input);
  const replaced = text.indexOf('\ufffd');
  if (replaced === -1 || isUtf8(input)) return text;
  // Going on would change a value without a word.
  throw new UserError(`${fileName}:${lineAt(text, replaced)}: not valid UTF-8; save the file as UTF-8`);
}
