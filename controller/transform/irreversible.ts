import type { Finding } from '../api/finding.ts';
import { showValue } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import type { Difference } from '../data/differences.ts';
import { differences } from '../data/differences.ts';
import type { JsonObject } from '../data/json.ts';
import { equal } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { formatPath, formatRulePath, isWithin, leafPaths, valueAt } from '../data/path.ts';
import { holdsAt } from './apply.ts';
import { Session } from './cel.ts';
import { contentOf, objectFrom } from './content.ts';
import type { Rendering } from './forward.ts';
import { visible } from './placement.ts';
import type { Program } from './route.ts';
import { withoutDefaults } from './schema.ts';
import type { Step } from './steps.ts';

/** An output of the retained source, and the live target of that name. */
export type Pair = { rendering: Rendering; target: KubeObject };

/** The target as its users wrote it: without the accepted defaults that `rendering` leaves to the server. */
export function asWritten({ kinds }: Program, { rendering, target }: Pair): KubeObject {
  const { route, document } = rendering;
  if (!route.spec.acceptDefaults) return target;
  const bare = withoutDefaults(target, document, kinds(target)?.schema, (path) => route.acceptsDefault(path));
  return { ...(bare as KubeObject), metadata: target.metadata };
}

function renderedContent({ document, identity }: Rendering): JsonObject {
  return contentOf(objectFrom(document, identity));
}

/** Where a target's content is not what the rendering has. */
export function editsOf(program: Program, pair: Pair): Difference[] {
  return differences(renderedContent(pair.rendering), contentOf(asWritten(program, pair)));
}

/** Whether a `drop` in `reverse` names this field of the target, by its path on either side. */
function declares(step: Step, { rendering, target }: Pair, source: KubeObject, leaf: FieldPath): boolean {
  if (step.type !== 'drop') return false;
  const { route, bindings } = rendering;
  const origin = route.sourcePath(leaf) ?? [];
  const [holder, path] = isWithin(origin, step.path) ? [source, origin] : [target, leaf];
  if (!isWithin(path, step.path)) return false;
  const session = new Session({ self: visible(source), target: visible(target) });
  try {
    return holdsAt(step, holder, path.slice(0, step.scope.length), { session, bindings });
  } catch {
    return false;
  }
}

function mayBeLost(pair: Pair, source: KubeObject, { path, expected, actual }: Difference): boolean {
  const isDeclared = (leaf: FieldPath): boolean =>
    pair.rendering.route.reverse.some((step) => declares(step, pair, source, leaf));
  return [expected, actual].every((value) => value === undefined || leafPaths(value, path).every(isDeclared));
}

export function irreversible(
  target: KubeObject,
  message: string,
  fix: string,
  difference?: Difference,
): Finding {
  const finding: Finding = { object: objectKey(target), reason: 'Irreversible', message, fix };
  if (!difference) return finding;
  const { path, expected, actual } = difference;
  return { ...finding, path: formatPath(path), expected: showValue(expected), actual: showValue(actual) };
}

function explain(
  { rendering: { route }, target }: Pair,
  difference: Difference,
  wasEdited: boolean,
): Finding {
  const origin = route.sourcePath(difference.path);
  const drop = `- drop: ${formatRulePath(origin ?? difference.path)}`;
  const accept = route.spec.webhook
    ? 'roll back with --discard-edits'
    : `add to ${route.field}.reverse: ${drop}`;
  if (!wasEdited) {
    const message = 'this field follows from another that was edited, so a rollback would change it too';
    return irreversible(target, message, `give it the expected value, or ${accept}`, difference);
  }
  if (origin === undefined) {
    const message = 'a set writes this field, so the edit has no way back';
    return irreversible(
      target,
      message,
      `undo it, carry it back with a set in ${route.field}.reverse, or ${accept}`,
      difference,
    );
  }
  const message =
    difference.expected === undefined
      ? 'the source has no place for this field'
      : 'the source cannot hold this edit, or an edit to another target contradicts it';
  return irreversible(target, message, `undo the edit, or ${accept}`, difference);
}

/** The fields of a target that transforming the new source, which gave `again`, does not give again. */
export function lostEdits(
  program: Program,
  pair: Pair,
  source: KubeObject,
  again: Rendering | undefined,
): Finding[] {
  const { rendering, target } = pair;
  if (!again) {
    const message = 'with the edits carried back, the source would no longer give this object';
    return [
      irreversible(
        target,
        message,
        'undo the edit that renames or removes it, or roll back with --discard-edits',
      ),
    ];
  }
  const original = renderedContent(rendering);
  const wasEdited = ({ path, actual }: Difference): boolean => !equal(valueAt(original, path), actual);
  // Deleting the last field of an object leaves a husk, which holds nothing to lose.
  const isHusk = (difference: Difference): boolean =>
    difference.expected === undefined &&
    equal(difference.actual, {}) &&
    valueAt(original, difference.path) !== undefined;
  return editsOf(program, { rendering: again, target })
    .filter((difference) => !isHusk(difference) && !mayBeLost(pair, source, difference))
    .map((difference) => explain(pair, difference, wasEdited(difference)));
}
