import { UserError } from './errors.ts';

export const MAX_FILE_MIB = 32;
export const MAX_FILE_BYTES = MAX_FILE_MIB * 1024 * 1024;

export type Encoding = { charset: 'utf-8' | 'utf-16le' | 'utf-16be'; bom: boolean };

export function tooLarge(fileName: string): UserError {
  return new UserError(`${fileName}: larger than ${MAX_FILE_MIB} MiB; split it into several files`);
}

export function encodingOf([first, second, third]: Uint8Array): Encoding {
  if (first === 0xff && second === 0xfe) return { charset: 'utf-16le', bom: true };
  if (first === 0xfe && second === 0xff) return { charset: 'utf-16be', bom: true };
  return { charset: 'utf-8', bom: first === 0xef && second === 0xbb && third === 0xbf };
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
  const { charset } = encodingOf(input);
  try {
    return new TextDecoder(charset, { fatal: true }).decode(input);
  } catch {
    // Replacing the bytes would change a value without a word.
    const lenient = new TextDecoder(charset).decode(input);
    const line = lineAt(lenient, lenient.indexOf('\ufffd'));
    throw new UserError(`${fileName}:${line}: not valid ${charset.toUpperCase()}; save the file as UTF-8`);
  }
}

export function encodeText(text: string, { charset, bom }: Encoding): Buffer {
  const bytes = Buffer.from(bom ? `\ufeff${text}` : text, charset === 'utf-8' ? 'utf8' : 'utf16le');
  return charset === 'utf-16be' ? bytes.swap16() : bytes;
}
