import type { Side } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import { describeFinding } from '../api/finding.ts';
import { LAST_APPLIED } from '../api/object.ts';
import { equal } from '../data/json.ts';
import { objectFrom } from '../transform/content.ts';
import { carryOwnership } from '../transform/ownership.ts';
import type { Work } from './actions.ts';
import { baseOf, mergedContent } from './base.ts';
import { nameTaken, newCopy } from './copies.ts';
import { demandMark, inPlaceOf, markAction, nextMark } from './marking.ts';
import { ownersOfCopy } from './owners.ts';
import type { App, Expected, Source, Target } from './view.ts';
import { isKept, isLiveTarget, outputKeysOf } from './view.ts';

const RESOLVE =
  "set the AppMigration's spec.resolve to Source (apply it) or Target (keep the target as it is)";

/** Whether the rules differ from those under which this app last had nothing to forward. */
function rulesChanged(app: App, targets: readonly (Target | undefined)[]): boolean {
  const { hash } = app.setup.rules;
  const known = app.record?.status?.rulesHash;
  return known !== hash && !targets.every((target) => target?.mark.rules === hash);
}

/** Why a difference between a kept source and its active target is not simply forwarded. */
function holdBack(app: App, object: string, targets: readonly (Target | undefined)[]): Finding | undefined {
  if (rulesChanged(app, targets)) {
    const message = 'the rules now give another result than the active target was made from';
    return {
      object,
      reason: 'RulesChanged',
      message,
      fix: `restore the rules, roll the app back, or ${RESOLVE}`,
    };
  }
  if (app.setup.spec.handover.oldManifests === 'Forward') return undefined;
  return { object, reason: 'Conflict', message: 'its source was edited while it was closed', fix: RESOLVE };
}

function forwardId({ key, sent }: Expected): string {
  return `forward ${key} ${sent}`;
}

function asConflict(finding: Finding): Finding {
  if (finding.reason === 'Unknown') return finding;
  const message = `an edit to the old manifest cannot be forwarded: ${describeFinding({ ...finding, fix: undefined })}`;
  return { ...finding, reason: 'Conflict', message, fix: 'undo the edit, or roll the app back' };
}

function forwardEdit(
  app: App,
  work: Work,
  expected: Expected,
  target: Target,
  resolve: Side | undefined,
): void {
  const mark = nextMark(app, target, target.mark.state, baseOf(app, expected));
  const held = holdBack(app, target.key, [target]);
  if (held !== undefined && resolve !== 'Source') {
    if (resolve === 'Target') demandMark(work, target, { mark });
    else work.findings.push(held);
    return;
  }
  const { merged, conflicts } = mergedContent(expected, target, resolve);
  work.findings.push(...conflicts);
  if (conflicts.length > 0) return;
  const lastApplied =
    (expected.output.object.metadata.annotations ?? {})[LAST_APPLIED] ??
    target.own.metadata.annotations?.[LAST_APPLIED];
  const object = inPlaceOf(
    target,
    objectFrom({ ...merged, status: target.stored.status }, target.own, lastApplied),
    mark,
  );
  const write = work.aside();
  const outcome = write.attempt({
    type: 'update',
    id: forwardId(expected),
    kind: target.kind,
    object,
    contended: target.stored,
  });
  work.actions.push(...write.actions);
  if (outcome === 'failed' && resolve === 'Target') demandMark(work, target, { mark });
  else work.findings.push(...write.findings.map(asConflict));
}

/** A forwarded field would otherwise be shadowshift's, and the user's next server-side apply a conflict. */
function handBackFields(work: Work, { sources: [source], output }: Expected, target: Target): void {
  if (source.stored.metadata.managedFields === undefined) return;
  const managedFields = carryOwnership(source.stored, target.stored, (path) => output.route.sourcePath(path));
  work.attempt({
    ...markAction(target, { mark: target.mark, managedFields }),
    id: `own ${target.uid} ${target.mark.sent}`,
  });
}

function addTarget(app: App, work: Work, expected: Expected): void {
  const { owners, findings, waitsFor } = ownersOfCopy(app, expected);
  work.findings.push(...findings, ...(expected.taken ? [nameTaken(expected)] : []));
  if (expected.taken || findings.length > 0 || waitsFor !== undefined) return;
  const object = newCopy(expected, owners, nextMark(app, undefined, 'active', baseOf(app, expected)));
  work.demand(
    { type: 'create', id: forwardId(expected), kind: expected.kind, object, route: expected.output.route },
    expected.key,
  );
}

export function missingTargets(app: App, source: Source): string[] {
  const wanted = new Set(outputKeysOf(source));
  const recorded = source.mark?.targets ?? [];
  const missing = recorded.filter((key) => !isLiveTarget(app.marked.get(key)));
  // One that the source no longer calls for may go, as long as it was not the last.
  return source.forward.complete && missing.length < recorded.length
    ? missing.filter((key) => wanted.has(key))
    : missing;
}

/** Whether the source's edits can go anywhere: it still transforms, and to the targets that exist. */
function checkSource(app: App, work: Work, source: Source): boolean {
  const targets = (source.mark?.targets ?? []).map((key) => app.marked.get(key));
  const wanted = outputKeysOf(source);
  const findings = missingTargets(app, source).map((object): Finding => ({
    object,
    reason: 'TargetDeleted',
    message: `this target of ${source.key} is gone${app.targets.has(object) ? ', and another object has its name' : ''}`,
    fix: 'roll the app back to bring the source to life again, or delete the source',
  }));
  const broken = source.forward.findings.filter(({ reason }) => reason !== 'FinalizerUndeclared');
  for (const target of source.forward.complete ? targets : []) {
    if (target === undefined || wanted.includes(target.key)) continue;
    broken.push({
      object: source.key,
      reason: 'Conflict',
      message: `it would delete, rename or re-route the active ${target.key}`,
    });
  }
  const grows = wanted.some(
    (key) => !source.mark?.targets?.includes(key) && !isLiveTarget(app.marked.get(key)),
  );
  const held =
    broken.some(({ reason }) => reason !== 'Unknown') || grows
      ? holdBack(app, source.key, targets)
      : undefined;
  if (held?.reason === 'RulesChanged' && broken.length > 0)
    findings.push({ ...held, fix: 'restore the rules, or roll the app back' });
  else if (broken.length > 0) findings.push(...broken.map(asConflict));
  else if (held !== undefined && app.record?.spec.resolve !== 'Source') {
    findings.push({
      ...held,
      fix: "roll the app back, or set the AppMigration's spec.resolve to Source to create the new target",
    });
  }
  work.findings.push(...findings);
  return findings.length === 0;
}

/** The targets that a kept source should now record. */
export function currentTargets(app: App, source: Source): string[] {
  const recorded = source.mark?.targets ?? [];
  const missing = missingTargets(app, source);
  const live = (key: string): boolean => isLiveTarget(app.marked.get(key));
  const keys = [
    ...recorded.filter((key) => live(key) || missing.includes(key)),
    ...outputKeysOf(source).filter(live),
  ];
  return equal(keys, recorded) ? recorded : [...new Set(keys)];
}

/** Carries edits of kept sources to their active targets. Returns whether this pass has carried any. */
export function forwardEdits(app: App, work: Work, resolve: Side | undefined): boolean {
  const healthy = new Set(app.kept.filter((source) => checkSource(app, work, source)));
  let forwarded = false;
  for (const expected of app.expected.values()) {
    const kept = expected.sources.filter(isKept);
    if (kept.length === 0 || !kept.every((source) => healthy.has(source))) continue;
    const { target } = expected;
    if (expected.clashes.length > 0) {
      if (kept.length === expected.sources.length) work.findings.push(...expected.clashes.map(asConflict));
    } else if (target === undefined) addTarget(app, work, expected);
    else if (target.mark.sent !== expected.sent) forwardEdit(app, work, expected, target, resolve);
    else if (work.succeeded(forwardId(expected))) {
      forwarded = true;
      handBackFields(work, expected, target);
    }
  }
  return forwarded;
}
