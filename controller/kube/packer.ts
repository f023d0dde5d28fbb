import type { ZlibOptions } from 'node:zlib';
import { deflateRawSync, inflateRawSync } from 'node:zlib';

/** Turns JSON into what a cache keeps, and back. */
export type Packer = { pack(text: string): string; unpack(packed: string): string };

/** The detour through a buffer flattens the string, which the JSON writer builds in pieces. */
export const FLAT: Packer = { pack: (text) => Buffer.from(text).toString(), unpack: (packed) => packed };

/** A small window keeps a call cheap: most of its cost is setting zlib up. */
const WINDOW_BITS = 12;

/** Objects of one kind share their keys and many values, so the first serves as the dictionary for all. */
export function compressing(): Packer {
  const options: ZlibOptions = { level: 1, windowBits: WINDOW_BITS, memLevel: 5, chunkSize: 4096 };
  return {
    pack(text) {
      options.dictionary ??= Buffer.from(text.slice(0, 2 ** WINDOW_BITS));
      return deflateRawSync(text, options).toString('latin1');
    },
    unpack: (packed) => inflateRawSync(Buffer.from(packed, 'latin1'), options).toString(),
  };
}
