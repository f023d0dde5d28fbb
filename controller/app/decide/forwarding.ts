import type { Side } from '../../api/app-migration.ts';
import type { Finding } from '../../api/finding.ts';
import { describeFinding } from '../../api/finding.ts';
import type { Mark } from '../../api/marks.ts';
import { LAST_APPLIED } from '../../api/object.ts';
import { equal } from '../../data/json.ts';
import { contentOf, objectFrom } from '../../transform/content.ts';
import type { App } from '../model/app.ts';
import { PRUNED } from '../model/corrections.ts';
import type { Expected, Source, Target } from '../model/member.ts';
import { isActiveTarget, isOriginal, outputKeysOf } from '../model/member.ts';
import { findingsOf } from '../model/outcomes.ts';
import type { Batch } from './batch.ts';
import { baseOf, mergedContent } from '../model/merge-base.ts';
import { nameTaken, newCopy } from './copies.ts';
import { ensureMark, inPlaceOf, markWrite, nextMark } from './marking.ts';
import { inheritedOwnership } from './own-objects.ts';
import { mayRemoveFields } from './pruning.ts';
import { ownersOfCopy } from '../model/owners.ts';

const RESOLVE =
  "set the AppMigration's spec.resolve to Source (apply it) or Target (keep the target as it is)";

/** Whether the rules differ from those under which this app last had nothing to forward. */
function rulesChanged(app: App, targets: readonly (Target | undefined)[]): boolean {
  const { hash } = app.setup.rules;
  const known = app.appMigration?.status?.rulesHash;
  return known !== hash && !targets.every((target) => target?.mark.rules === hash);
}

/** Why a difference between an original and its active target is not simply forwarded. */
function objectionTo(
  app: App,
  object: string,
  targets: readonly (Target | undefined)[],
): Finding | undefined {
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

/** The mark of a target that has just been given its original's edits. */
function forwardedMark(app: App, expected: Expected, target: Target | undefined): Mark {
  const forwardedAt = new Date(app.now).toISOString();
  return nextMark(app, target, target?.mark.state ?? 'active', {
    ...baseOf(app.setup, expected),
    forwardedAt,
    ownsFields: true,
    followed: undefined,
  });
}

function asPruned(finding: Finding): Finding {
  if (finding.reason !== 'FieldPruned') return asConflict(finding);
  const message = "the new API's schema no longer has this field, and only the original still has its value";
  return {
    ...finding,
    message,
    fix: "restore the schema, roll the app back, or set the AppMigration's spec.resolve to Target to give the value up",
  };
}

function asConflict(finding: Finding): Finding {
  if (finding.reason === 'Unknown' || finding.reason === 'WebhookDown') return finding;
  const message = `an edit to the old manifest cannot be forwarded: ${describeFinding({ ...finding, fix: undefined })}`;
  return { ...finding, reason: 'Conflict', message, fix: 'undo the edit, or roll the app back' };
}

function forwardEdit(
  app: App,
  batch: Batch,
  expected: Expected,
  target: Target,
  resolve: Side | undefined,
): void {
  const accept = (): void =>
    ensureMark(batch, target, { mark: { ...target.mark, ...baseOf(app.setup, expected) } });
  const { merged, conflicts } = mergedContent(expected, target, resolve);
  const isPruned = target.mark.sent === PRUNED;
  const objection = objectionTo(app, target.key, [target]);
  if (objection !== undefined && resolve !== 'Source') {
    // A restore from a backup, for one, labels both sides alike.
    const agrees = conflicts.length === 0 && equal(merged, contentOf(target.unmarked));
    if (resolve === 'Target' || (agrees && objection.reason === 'Conflict')) return accept();
    if (!isPruned || objection.reason !== 'Conflict') return void batch.findings.push(objection);
  }
  if (conflicts.length > 0) return void batch.findings.push(...conflicts);
  if (!mayRemoveFields(batch, contentOf(target.unmarked), merged, expected.sources)) return;
  const lastApplied =
    expected.output.object.metadata.annotations?.[LAST_APPLIED] ??
    target.unmarked.metadata.annotations?.[LAST_APPLIED];
  const content = objectFrom({ ...merged, status: target.stored.status }, target.unmarked, lastApplied);
  const object = inPlaceOf(target, content, forwardedMark(app, expected, target));
  const findings = findingsOf(
    batch.ask({
      type: 'update',
      basis: expected.sent,
      kind: target.kind,
      object,
      fallbackFrom: target.stored,
    }),
  );
  if (findings.length > 0 && resolve === 'Target') accept();
  else batch.findings.push(...findings.map(isPruned ? asPruned : asConflict));
}

/** A forwarded field would otherwise be shadowshift's, and the user's next server-side apply a conflict. */
function handBackFields(batch: Batch, expected: Expected, target: Target): void {
  const managedFields = inheritedOwnership(expected, target);
  batch.add(markWrite(target, { mark: { ...target.mark, ownsFields: undefined }, managedFields }));
}

function addTarget(app: App, batch: Batch, expected: Expected): void {
  const { owners, findings, waitsFor } = ownersOfCopy(app, expected);
  batch.findings.push(...findings, ...(expected.taken ? [nameTaken(expected)] : []));
  if (expected.taken || findings.length > 0 || waitsFor !== undefined) return;
  const object = newCopy(expected, owners, forwardedMark(app, expected, undefined));
  batch.ensure(
    { type: 'create', basis: expected.sent, kind: expected.kind, object, route: expected.output.route },
    expected.key,
  );
}

export function missingTargets(app: App, source: Source): string[] {
  const wanted = new Set(outputKeysOf(source));
  const recorded = source.mark?.targets ?? [];
  const missing = recorded.filter((key) => !isActiveTarget(app.targets.get(key)));
  // One that the source no longer calls for may go, as long as it was not the last.
  return source.forward.complete && missing.length < recorded.length
    ? missing.filter((key) => wanted.has(key))
    : missing;
}

/** Whether the source's edits can go anywhere: it still transforms, and to the targets that exist. */
function checkSource(app: App, batch: Batch, source: Source): boolean {
  const targets = (source.mark?.targets ?? []).map((key) => app.targets.get(key));
  const wanted = outputKeysOf(source);
  const findings = missingTargets(app, source).map((object): Finding => ({
    object,
    reason: 'TargetDeleted',
    message: `this target of ${source.key} is gone${app.stored.Target.has(object) ? ', and another object has its name' : ''}`,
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
    (key) => !source.mark?.targets?.includes(key) && !isActiveTarget(app.targets.get(key)),
  );
  const objection =
    broken.some(({ reason }) => reason !== 'Unknown') || grows
      ? objectionTo(app, source.key, targets)
      : undefined;
  if (objection?.reason === 'RulesChanged' && broken.length > 0)
    findings.push({ ...objection, fix: 'restore the rules, or roll the app back' });
  else if (broken.length > 0) findings.push(...broken.map(asConflict));
  else if (objection !== undefined && app.appMigration?.spec.resolve !== 'Source') {
    findings.push({
      ...objection,
      fix: "roll the app back, or set the AppMigration's spec.resolve to Source to create the new target",
    });
  }
  batch.findings.push(...findings);
  return findings.length === 0;
}

/** The targets that an original should now record. */
export function currentTargets(app: App, source: Source): string[] {
  const recorded = source.mark?.targets ?? [];
  const missing = missingTargets(app, source);
  const isActive = (key: string): boolean => isActiveTarget(app.targets.get(key));
  const keys = [
    ...recorded.filter((key) => isActive(key) || missing.includes(key)),
    ...outputKeysOf(source).filter(isActive),
  ];
  return equal(keys, recorded) ? recorded : [...new Set(keys)];
}

/** Carries the originals' edits to their active targets. */
export function forwardEdits(app: App, batch: Batch, resolve: Side | undefined): void {
  const healthy = new Set(app.originals.filter((source) => checkSource(app, batch, source)));
  for (const expected of app.expected.values()) {
    const originals = expected.sources.filter(isOriginal);
    if (originals.length === 0 || !originals.every((source) => healthy.has(source))) continue;
    const { target } = expected;
    if (expected.clashes.length > 0) {
      if (originals.length === expected.sources.length)
        batch.findings.push(...expected.clashes.map(asConflict));
    } else if (target === undefined) addTarget(app, batch, expected);
    else if (target.mark.sent !== expected.sent) forwardEdit(app, batch, expected, target, resolve);
    else if (target.mark.ownsFields) handBackFields(batch, expected, target);
  }
}
