import type { ZlibOptions } from 'node:zlib';
import { deflateRawSync, inflateRawSync } from 'node:zlib';

/** Turns JSON into what a cache keeps, and back. */
export type Packer = { pack(text: string): string; unpack(packed: string): string };

/** The detour through a buffer flattens the string, which the JSON writer builds in pieces. */
export const FLAT: Packer = { pack: (text) => Buffer.from(text).toString(), unpack: (packed) => packed };

/** A small window keeps a call cheap: most of its cost is setting zlib up. */
const WINDOW_BITS = 12;

/** Below this, the memory that compressing saves is not worth its CPU. */
const FLAT_BYTES = 16 << 20;
/** No JSON starts with it. */
const COMPRESSED = '!';

/** Compresses once the cache holds much. Objects of one kind share keys and values, so the first is the dictionary for all. */
export function compressing(heldBytes: () => number): Packer {
  const options: ZlibOptions = { level: 1, windowBits: WINDOW_BITS, memLevel: 5, chunkSize: 4096 };
  const prefix = Buffer.from(COMPRESSED);
  return {
    pack(text) {
      if (heldBytes() + text.length <= FLAT_BYTES) return FLAT.pack(text);
      options.dictionary ??= Buffer.from(text.slice(0, 2 ** WINDOW_BITS));
      return Buffer.concat([prefix, deflateRawSync(text, options)]).toString('latin1');
    },
    unpack: (packed) =>
      packed.startsWith(COMPRESSED)
        ? inflateRawSync(Buffer.from(packed, 'latin1').subarray(prefix.length), options).toString()
        : packed,
  };
}
