import type { SemVer } from 'semver';
import parse from 'semver/functions/parse.js';
import { Opaque } from '../values.ts';
import type { Extension } from './types.ts';
import { comparisons, strictly } from './types.ts';

class Semver extends Opaque {
  readonly parsed: SemVer;

  constructor(parsed: SemVer) {
    super();
    this.parsed = parsed;
  }

  get identity(): string {
    return this.parsed.version;
  }

  toString(): string {
    return this.parsed.raw;
  }
}

/** Without its `v` and leading zeros, and with a minor and a patch number: v1.02 is 1.2.0. */
function normalized(text: string): string {
  const bare = text.replace(/^v/, '');
  const full = /^\d+(\.\d+)?$/.test(bare) ? `${bare}.0.0`.split('.', 3).join('.') : bare;
  return full.replace(/^\d+\.\d+\.\d+/, (numbers) => numbers.replace(/\b0+(?=\d)/g, ''));
}

function parseVersion(given: string, normalize = false): Semver | undefined {
  const text = normalize ? normalized(given) : given;
  // npm's parser forgives a leading v and spaces, and Kubernetes does not.
  const parsed = /^\d\S*$/.test(text) ? parse(text) : null;
  return parsed ? new Semver(parsed) : undefined;
}

const semver = (text: string, normalize?: boolean): Semver =>
  strictly('a semantic version, such as 1.2.3', (given) => parseVersion(given, normalize))(text);
const isSemver = (text: string, normalize?: boolean): boolean => parseVersion(text, normalize) !== undefined;

export const versions: Extension = {
  types: { Semver },
  functions: {
    'semver(string): Semver': semver,
    'semver(string, bool): Semver': semver,
    'isSemver(string): bool': isSemver,
    'isSemver(string, bool): bool': isSemver,
    'Semver.major(): int': ({ parsed }: Semver) => BigInt(parsed.major),
    'Semver.minor(): int': ({ parsed }: Semver) => BigInt(parsed.minor),
    'Semver.patch(): int': ({ parsed }: Semver) => BigInt(parsed.patch),
    ...comparisons('Semver', (a: Semver, b: Semver) => a.parsed.compare(b.parsed)),
  },
};
