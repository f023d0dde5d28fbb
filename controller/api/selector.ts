import { getOwn } from '../data/json.ts';
import type { LabelSelector } from './common.ts';
import type { StringMap } from './object.ts';

export function matchesSelector(selector: LabelSelector | undefined, labels: StringMap | undefined): boolean {
  const exact = Object.entries(selector?.matchLabels ?? {});
  if (!exact.every(([key, value]) => getOwn(labels, key) === value)) return false;
  return (selector?.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
    const value = getOwn(labels, key);
    if (operator === 'Exists' || operator === 'DoesNotExist') {
      return (value !== undefined) === (operator === 'Exists');
    }
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  });
}
