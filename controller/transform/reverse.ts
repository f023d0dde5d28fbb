import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { LAST_APPLIED, objectKey } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import { clone, equal } from '../data/json.ts';
import type { Journey, Reading } from './carry-back.ts';
import { carryBack } from './carry-back.ts';
import { documentOf, objectFrom } from './content.ts';
import { render, renderLastApplied } from './forward.ts';
import type { Pair } from './irreversible.ts';
import { asWritten, editsOf, irreversible, lostEdits } from './irreversible.ts';
import { lastAppliedOf, lastAppliedText } from './last-applied.ts';
import { merge } from './merge.ts';
import type { Program } from './route.ts';
import { prune } from './schema.ts';
import type { Conversions, Reverse } from './types.ts';
import { Calls } from './webhook.ts';

type Attempt = { source: KubeObject; findings: Finding[] };

const MEND_RULES = 'undo the edit, mend the rules, or roll back with --discard-edits';

/** Where the targets contradict each other the first wins, and the check then names the others. */
function combine(journey: Journey, pairs: Pair[], reading: Reading): JsonObject {
  const { program, base } = journey;
  const original = documentOf(base);
  let document: JsonObject = original;
  for (const pair of pairs) {
    const carried = carryBack(journey, pair.rendering, asWritten(program, pair), reading);
    document = merge(original, carried, document) as JsonObject;
  }
  document = clone(document);
  prune(document, program.kinds(base)?.schema);
  return document;
}

/** A target whose status is not written yet, or that has none, says nothing about the source's. */
function withStatus({ rendering, target }: Pair): Pair {
  return {
    rendering,
    target: target.status === undefined ? { ...target, status: rendering.document.status } : target,
  };
}

function check({ program, calls }: Journey, pairs: Pair[], source: KubeObject): Finding[] {
  try {
    const renderings = new Map(
      render(program, source, calls).map((again) => [objectKey(again.identity), again]),
    );
    return pairs.flatMap((pair) => lostEdits(program, pair, source, renderings.get(objectKey(pair.target))));
  } catch (error) {
    const message = `with the edits carried back, the rules fail: ${messageOf(error)}`;
    return pairs.flatMap((pair) =>
      editsOf(program, pair).map((edit) => irreversible(pair.target, message, MEND_RULES, edit)),
    );
  }
}

function attempt(journey: Journey, pairs: Pair[], reading: Reading): Attempt {
  const { base, calls } = journey;
  const failures: unknown[] = [];
  const source = objectFrom(combine({ ...journey, failures }, pairs, reading), base);
  if (calls.pending.length > 0) return { source, findings: [] };
  const findings = check(journey, pairs, source);
  if (findings.length === 0) return { source, findings };
  // Content may be computed from status, and a change of status must not stand in the way.
  const hasNewStatus = !equal(source.status, base.status);
  if (hasNewStatus && check(journey, pairs, { ...source, status: base.status }).length === 0) {
    return { source, findings: [] };
  }
  const cause = failures.length > 0 ? ` (${messageOf(failures[0])})` : '';
  return { source, findings: findings.map((finding) => ({ ...finding, message: finding.message + cause })) };
}

/** The plain inverse comes first. Another reading of the edits is taken only if it loses nothing. */
function bestAttempt(journey: Journey, pairs: Pair[]): Attempt {
  const plain = attempt(journey, pairs, { self: journey.base });
  if (plain.findings.length === 0) return plain;
  const self = plain.source;
  for (const reading of [
    { reconsiders: true },
    { keepsSetFields: true },
    { reconsiders: true, keepsSetFields: true },
  ]) {
    const other = attempt(journey, pairs, { ...reading, self });
    if (other.findings.length === 0) return other;
  }
  return plain;
}

/** Carries back what `kubectl apply` recorded on the targets, so that the old manifest applies cleanly. */
function lastAppliedFor({ program, base, calls }: Journey, pairs: Pair[]): string | undefined {
  const recorded = base.metadata.annotations?.[LAST_APPLIED];
  const manifest = lastAppliedOf(base) ?? base;
  const applied = pairs.flatMap(({ rendering, target }): Pair[] => {
    const now = rendering.route.spec.webhook ? undefined : lastAppliedOf(target);
    const then = renderLastApplied(program, rendering, base) ?? rendering;
    const isChanged = now && !equal(documentOf(now), documentOf(objectFrom(then.document, then.identity)));
    return isChanged ? [{ rendering: then, target: now }] : [];
  });
  if (applied.length === 0) return recorded;
  try {
    const journey = {
      program,
      base: { ...manifest, apiVersion: base.apiVersion, kind: base.kind },
      calls,
      failures: [],
    };
    return lastAppliedText({ ...combine(journey, applied, { self: manifest }), status: undefined }, base);
  } catch {
    return recorded;
  }
}

function carryAll(journey: Journey, pairs: Pair[]): Attempt {
  const { program, base } = journey;
  const isEdited = pairs.some((pair) => editsOf(program, pair).length > 0);
  const { source, findings } = isEdited
    ? bestAttempt(journey, pairs)
    : { source: { ...base, status: combine(journey, pairs, { self: base }).status }, findings: [] };
  const lastApplied = lastAppliedFor(journey, pairs);
  const isAsBefore = !isEdited && lastApplied === base.metadata.annotations?.[LAST_APPLIED];
  return { source: isAsBefore ? source : objectFrom(documentOf(source), base, lastApplied), findings };
}

export function reverse(
  program: Program,
  base: KubeObject,
  targets: readonly KubeObject[],
  conversions?: Conversions,
): Reverse {
  const calls = new Calls(conversions);
  const byKey = new Map(targets.map((target) => [objectKey(target), target]));
  try {
    const pairs = render(program, base, calls).flatMap((rendering) => {
      const target = byKey.get(objectKey(rendering.identity));
      return target ? [withStatus({ rendering, target })] : [];
    });
    const result =
      calls.pending.length > 0 ? undefined : carryAll({ program, base, calls, failures: [] }, pairs);
    if (result && calls.pending.length === 0) return { ...result, source: clone(result.source), pending: [] };
    return { source: clone(base), findings: [], pending: calls.pending };
  } catch (error) {
    const message = `the rules fail on the retained source, so edits cannot be told: ${messageOf(error)}`;
    const findings = targets.map((target) => irreversible(target, message, MEND_RULES));
    return { source: clone(base), findings, pending: [] };
  }
}
