import type { Finding } from '../api/finding.ts';
import { showValue } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { differences } from '../data/differences.ts';
import { messageOf } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import { clone, keysOf } from '../data/json.ts';
import { formatPath, formatRulePath, isWithin, leafPaths, valueAt } from '../data/path.ts';
import { truncate } from '../data/text.ts';
import type { Effect, StepContext } from './apply.ts';
import { applySteps } from './apply.ts';
import { evaluateCondition, ExpressionError, Session } from './cel.ts';
import { documentOf, objectFrom } from './content.ts';
import { StepError } from './edit.ts';
import { lastAppliedOf, lastAppliedText } from './last-applied.ts';
import { undeclaredLosses } from './losses.ts';
import type { Placement } from './placement.ts';
import { placementsOf, visible } from './placement.ts';
import { KEYED_SECTIONS, renameKeys } from './rename.ts';
import type { Program } from './route.ts';
import { claimsChild } from './route.ts';
import { isReservedKey } from './steps.ts';
import { tooDeep } from './too-deep.ts';
import type { Conversions, FieldPath, Forward, Output } from './types.ts';
import { Calls } from './webhook.ts';

/** One target's document, with the record of how it was made. */
export type Rendering = Placement & {
  document: JsonObject;
  effects: Effect[];
  /** Labels and annotations before `rename.keys`. */
  oldKeys: JsonObject;
};

function finish(program: Program, placement: Placement, document: JsonObject, effects: Effect[]): Rendering {
  const oldKeys = { ...(document.metadata as JsonObject) };
  renameKeys(document, program.renames.newKey);
  return { ...placement, document, effects, oldKeys };
}

export function renderSteps(
  program: Program,
  placement: Placement,
  source: KubeObject,
  context: Omit<StepContext, 'bindings'>,
): Rendering {
  const document = clone(documentOf(source));
  const effects = applySteps(placement.route.transform, document, {
    ...context,
    bindings: placement.bindings,
  });
  return finish(program, placement, document, effects);
}

/** Steps cannot name a mark, but could bring one inside a whole map. So could a webhook. */
function refuseMarks({ document }: Rendering, source: KubeObject): void {
  for (const section of KEYED_SECTIONS) {
    const keys = keysOf(valueAt(document, ['metadata', section]) as JsonObject);
    const mark = keys.find((key) => isReservedKey(key) && source.metadata[section]?.[key] === undefined);
    if (mark) throw new StepError('this key is reserved for shadowshift', ['metadata', section, mark]);
  }
}

export function traceEffects({ trace }: Program, effects: readonly Effect[]): void {
  if (trace) for (const { step, skipped } of effects) if (!skipped) trace(step.field);
}

/** The documents of all targets, but those that wait for a call. Throws where the rules fail. */
export function render(program: Program, source: KubeObject, calls: Calls): Rendering[] {
  const session = new Session({ self: visible(source) });
  const renderings: Rendering[] = [];
  for (const placement of placementsOf(program, source, session)) {
    const { webhook, apiVersion } = placement.route.spec;
    const converted =
      webhook && calls.convert({ webhook, apiVersion }, source, documentOf(source), 'forward');
    if (converted) renderings.push(finish(program, placement, converted, []));
    else if (!webhook) renderings.push(renderSteps(program, placement, source, { session }));
  }
  for (const rendering of renderings) {
    refuseMarks(rendering, source);
    program.trace?.(rendering.route.field);
    traceEffects(program, rendering.effects);
  }
  return renderings;
}

/** The same steps on the manifest that kubectl recorded. It lacks defaults, so steps that fail are skipped. */
export function renderLastApplied(
  program: Program,
  placement: Placement,
  source: KubeObject,
): Rendering | undefined {
  const manifest = placement.route.spec.webhook ? undefined : lastAppliedOf(source);
  if (!manifest) return undefined;
  try {
    return renderSteps(program, placement, manifest, {
      session: new Session({ self: manifest }),
      onSkip: () => {},
    });
  } catch {
    return undefined;
  }
}

function failure(source: KubeObject, error: unknown): Finding {
  return {
    object: objectKey(source),
    ...(error instanceof StepError && { path: formatPath(error.path) }),
    reason: error instanceof ExpressionError ? 'ExpressionFailed' : 'StepFailed',
    message: messageOf(error),
  };
}

function checkAssertions({ route, bindings }: Placement, source: KubeObject, stored: KubeObject): Finding[] {
  if (route.asserts.length === 0) return [];
  const session = new Session({ self: visible(source), target: visible(stored) });
  return route.asserts.flatMap((assertion): Finding[] => {
    try {
      if (evaluateCondition(assertion, bindings, session)) return [];
      const message = `${assertion.field} is false: ${truncate(assertion.text.trim().replace(/\s+/g, ' '), 200)}`;
      return [{ object: objectKey(source), reason: 'AssertionFailed', message }];
    } catch (error) {
      return [failure(source, error)];
    }
  });
}

function outputOf(program: Program, rendering: Rendering, source: KubeObject): Output {
  const { route, identity, bindings } = rendering;
  const applied = renderLastApplied(program, rendering, source);
  const placement = { route, identity, bindings };
  return {
    route,
    object: objectFrom(rendering.document, identity, applied && lastAppliedText(applied.document, identity)),
    check: (stored) => checkAssertions(placement, source, stored),
    claims: (child) =>
      claimsChild(route, child, { bindings, session: new Session({ self: visible(source) }) }),
  };
}

function overwrittenValues(renderings: Rendering[], source: KubeObject): Finding[] {
  return undeclaredLosses(renderings.map(({ effects }) => effects)).map(({ path, value, at, step }) => ({
    object: objectKey(source),
    path: formatPath(path),
    reason: 'FieldLost',
    message: `${step.field} overwrites this value, and no target keeps it`,
    expected: showValue(value),
    fix: `add before ${step.field}: - drop: ${formatRulePath(at)}`,
  }));
}

/** A webhook's reply, converted back. Undefined while that is pending, and for a one-way webhook. */
export function convertBack(
  { route }: Placement,
  source: KubeObject,
  document: JsonObject,
  calls: Calls,
): JsonObject | undefined {
  const { webhook, apiVersion } = route.spec;
  if (!webhook || route.drops.some((pattern) => pattern.length === 0)) return undefined;
  return calls.convert({ webhook, apiVersion }, source, document, 'back');
}

/** What a webhook does is opaque, so a value counts as lost if it does not survive the way back. */
function lostByWebhook(rendering: Rendering, source: KubeObject, calls: Calls): Finding[] {
  const { route, document, oldKeys } = rendering;
  const back =
    route.spec.webhook && convertBack(rendering, source, { ...document, metadata: oldKeys }, calls);
  if (!back) return [];
  const isDeclared = (leaf: FieldPath): boolean => route.drops.some((drop) => isWithin(leaf, drop));
  return differences(documentOf(source), back)
    .filter(({ path, expected }) => expected !== undefined && !leafPaths(expected, path).every(isDeclared))
    .map(({ path, expected, actual }) => ({
      object: objectKey(source),
      path: formatPath(path),
      reason: 'FieldLost',
      message: 'this value does not survive a round trip through the webhook',
      expected: showValue(expected),
      actual: showValue(actual),
      fix: `add to ${route.field}.webhook.drops: - ${formatRulePath(path)}`,
    }));
}

function noRoute(source: KubeObject): Finding {
  return {
    object: objectKey(source),
    reason: 'NoRoute',
    message: 'no entry of spec.resources[].to gives a target for this object',
    fix: 'correct the object, or add an entry whose when matches it',
  };
}

export function forward(program: Program, source: KubeObject, conversions?: Conversions): Forward {
  const { finalizers, findings } = program.renames.finalizersOf(source);
  const unread = tooDeep(source);
  if (unread.length > 0)
    return { outputs: [], finalizers, findings: [...findings, ...unread], complete: false, pending: [] };
  const calls = new Calls(conversions);
  try {
    const renderings = render(program, source, calls);
    if (renderings.length === 0 && calls.pending.length === 0) findings.push(noRoute(source));
    const lost = renderings.flatMap((rendering) => lostByWebhook(rendering, source, calls));
    const complete = calls.pending.length === 0;
    return {
      outputs: renderings.map((rendering) => outputOf(program, rendering, source)),
      finalizers,
      findings: complete ? findings.concat(lost, overwrittenValues(renderings, source)) : findings,
      complete,
      pending: calls.pending,
    };
  } catch (error) {
    return {
      outputs: [],
      finalizers,
      findings: [...findings, failure(source, error)],
      complete: false,
      pending: [],
    };
  }
}
