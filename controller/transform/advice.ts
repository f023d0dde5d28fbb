import type { FieldPath } from '../data/path.ts';
import { formatRulePath } from '../data/path.ts';
import type { Route } from './types.ts';

/** What to change in the rules so that an edit to a target's field stops no rollback. It names no step that is there. */
export function adviceOn(route: Route, path: FieldPath): string {
  if (route.spec.webhook) return 'roll back with --discard-edits';
  const origin = route.sourcePath(path);
  const { set, drop } = route.reverseStepsFor(path);
  const accept = drop
    ? `change the when of ${drop}, which keeps that drop from applying`
    : `accept the loss in ${route.field}.reverse: - drop: ${formatRulePath(origin ?? path)}`;
  if (set) return `correct ${set}, or ${accept}`;
  return origin === undefined ? `carry it back with a set in ${route.field}.reverse, or ${accept}` : accept;
}
