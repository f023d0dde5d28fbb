import type { Json } from '../../data/json.ts';
import { differences } from '../../parity/compare.ts';
import type { Member } from '../model/member.ts';
import type { Batch } from './batch.ts';

/**
 * Whether a write that turns `before` into `after` may go ahead. If it removes a field that is missing from
 * the `origins`, the schemas by which that was told from pruning must first be confirmed.
 */
export function mayRemoveFields(
  batch: Batch,
  before: Json,
  after: Json,
  origins: readonly Member[],
): boolean {
  if (differences(before, after).every(({ actual }) => actual !== undefined)) return true;
  const kinds = new Set(origins.map(({ kind }) => kind));
  return [...kinds].map((kind) => batch.add({ type: 'checkSchema', kind })).every(Boolean);
}
