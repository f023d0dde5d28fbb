import type { Finding } from '../api/finding.ts';
import { showValue } from '../api/finding.ts';
import type { Mark } from '../api/marks.ts';
import { isFullyMarked, withMark } from '../api/marks.ts';
import type { KubeObject, OwnerReference } from '../api/object.ts';
import { isTerminating } from '../api/object.ts';
import type { Json } from '../data/json.ts';
import { digest, equal } from '../data/json.ts';
import { formatPath } from '../data/path.ts';
import type { Difference } from '../parity/compare.ts';
import { compareStored, differences } from '../parity/compare.ts';
import { contentOf } from '../transform/content.ts';
import { translateGenerations } from '../transform/generation.ts';
import type { Work } from './actions.ts';
import { isDefaultOf } from './base.ts';
import { demandMark, finalizersOf, inPlaceOf, nextMark, union } from './marking.ts';
import { ownersOf, ownersOfCopy } from './owners.ts';
import type { App, Expected, Target } from './view.ts';
import { inState, isKept, isLiveTarget, mainTargetOf } from './view.ts';

export function generationOf({ metadata }: KubeObject): number {
  return metadata.generation ?? 0;
}

/** The source's status as it should read on a copy at `generation`. */
export function statusOfCopy({ output, sources: [source] }: Expected, generation: number): Json | undefined {
  // Without the subresource every status write bumps the generation, so an operator is always one behind.
  const caughtUp = generationOf(source.stored) - (source.kind.resource.hasStatus ? 0 : 1);
  return translateGenerations(output.object.status, caughtUp, generation);
}

/** A new target. */
export function newCopy(expected: Expected, owners: OwnerReference[], mark: Mark): KubeObject {
  const { object } = expected.output;
  const status = expected.kind.resource.hasStatus ? undefined : statusOfCopy(expected, 1);
  const metadata = { ...object.metadata, ownerReferences: owners.length > 0 ? owners : undefined };
  return withMark({ ...object, metadata, status }, mark, expected.kind.operator);
}

/** What a target needs in order to be active: its sources' finalizers, and any that it had before. */
export function finalizersOfCopy(app: App, target: Target): string[] {
  const sources = app.expected
    .get(target.key)
    ?.sources.filter((source) => mainTargetOf(app, source) === target);
  return union(target.mark.finalizers, ...(sources ?? []).map(({ forward }) => forward.finalizers));
}

export function nameTaken({ key, sources }: Expected): Finding {
  const message = `${sources[0].key} needs this name, and shadowshift overwrites nothing that it did not make for this app`;
  return {
    object: key,
    reason: 'NameTaken',
    message,
    fix: 'delete or rename that object, or give the target entry a name',
  };
}

/** Where a copy differs from what the rules give, apart from the defaults that the server fills in. */
function departures(target: Target, { output }: Expected): Difference[] {
  const isDefault = isDefaultOf(target);
  return differences(contentOf(output.object), contentOf(target.own)).filter(
    ({ path, expected, actual }) =>
      expected !== undefined || actual === undefined || !isDefault(path, actual),
  );
}

/** A write that got past the fence, such as a /scale, is kept until somebody says otherwise. */
function editsTo(target: Target, expected: Expected): Finding[] {
  if (generationOf(target.stored) <= (target.mark.generation ?? Infinity)) return [];
  return departures(target, expected).map((difference) => ({
    object: target.key,
    path: formatPath(difference.path),
    reason: 'Conflict',
    message: 'this standby copy was edited while it was closed',
    expected: showValue(difference.expected),
    actual: showValue(difference.actual),
    fix: "make the same edit to the source, or discard it by setting the AppMigration's spec.resolve to Source",
  }));
}

function compareStatus(expected: Expected, target: Target): Finding[] {
  const status = statusOfCopy(expected, generationOf(target.stored));
  return compareStored({ ...expected.output.object, status }, target.own, expected.output.route, 'status');
}

/** The copy as it should be, with the generation that this update will give it. */
function updatedCopy(app: App, expected: Expected, target: Target, owners: OwnerReference[]): KubeObject {
  const { hasStatus } = expected.kind.resource;
  // Too high a guess would hide the next edit that gets past the fence.
  const stays =
    departures(target, expected).every(({ path }) => path[0] === 'metadata') &&
    (hasStatus || compareStatus(expected, target).length === 0);
  const generation = generationOf(target.stored) + (stays ? 0 : 1);
  const mark = nextMark(app, undefined, 'standby', {
    sent: expected.sent,
    generation,
    finalizers: target.mark.finalizers,
  });
  const status = hasStatus ? target.stored.status : statusOfCopy(expected, generation);
  const object = inPlaceOf(target, { ...expected.output.object, status }, mark);
  return { ...object, metadata: { ...object.metadata, ownerReferences: owners } };
}

export function copyActionId(expected: Expected, owners: OwnerReference[]): string {
  const status = expected.kind.resource.hasStatus ? null : (expected.output.object.status ?? null);
  return `copy ${expected.key} ${expected.sent} ${digest([owners, status])}`;
}

function syncStatus(work: Work, expected: Expected, target: Target): void {
  const status = statusOfCopy(expected, generationOf(target.stored));
  if (expected.kind.resource.hasStatus && !equal(status ?? {}, target.stored.status ?? {})) {
    const object = {
      ...target.stored,
      metadata: { ...target.stored.metadata, managedFields: undefined },
      status,
    };
    const id = `status ${target.uid} ${digest(status)}`;
    if (
      work.attempt({
        type: 'updateStatus',
        id,
        kind: expected.kind,
        object,
        route: expected.output.route,
      }) !== 'done'
    )
      return;
  }
  work.findings.push(...compareStatus(expected, target));
}

/** Writes the copy if it differs, and then judges what the server stored. */
function syncCopy(app: App, work: Work, expected: Expected, armed: boolean): void {
  const { target, kind, output } = expected;
  const { owners, findings, waitsFor } = ownersOfCopy(app, expected);
  work.findings.push(...findings);
  if (waitsFor !== undefined) {
    const message = `its owner ${waitsFor.key} has no copy`;
    work.findings.push({
      object: expected.sources[0].key,
      reason: 'OwnerInvalid',
      message,
      fix: "fix the owner's findings",
    });
  }
  if (findings.length > 0 || waitsFor !== undefined) return;
  const id = copyActionId(expected, owners);
  if (target === undefined) {
    const object = newCopy(
      expected,
      owners,
      nextMark(app, undefined, 'standby', { sent: expected.sent, generation: 1 }),
    );
    work.demand({ type: 'create', id: `create ${id}`, kind, object, route: output.route }, expected.key);
    return;
  }
  const wrote = work.succeeded(id) || work.succeeded(`create ${id}`);
  const edits = wrote || app.record?.spec.resolve === 'Source' ? [] : editsTo(target, expected);
  work.findings.push(...edits);
  if (edits.length > 0) return;

  const parity = compareStored(output.object, target.own, output.route, 'content');
  const isMarked = inState(target, 'standby') && isFullyMarked(target.stored, 'standby', kind.operator);
  const isLinked = equal(owners, ownersOf(target.stored));
  const statusLags = !kind.resource.hasStatus && compareStatus(expected, target).length > 0;
  if (
    !wrote &&
    (parity.length > 0 || target.mark.sent !== expected.sent || !isMarked || !isLinked || statusLags)
  ) {
    work.attempt({
      type: 'update',
      id,
      kind,
      object: updatedCopy(app, expected, target, owners),
      route: output.route,
    });
    return;
  }
  const generation = generationOf(target.stored);
  const finalizers = armed ? finalizersOfCopy(app, target) : [];
  if (!isMarked || target.mark.generation !== generation || !equal(finalizers, finalizersOf(target))) {
    demandMark(work, target, { mark: nextMark(app, target, 'standby', { generation }), finalizers });
    return;
  }
  if (!isLinked) {
    const message = 'the server stored other owners than those sent';
    work.findings.push({
      object: target.key,
      path: 'metadata.ownerReferences',
      reason: 'FieldChanged',
      message,
    });
  }
  work.findings.push(...parity);
  const waiting = work.actions.length;
  syncStatus(work, expected, target);
  if (work.actions.length === waiting) work.findings.push(...output.check(target.own));
}

/**
 * Makes the standby copies follow the live sources, and verifies them.
 * `armed` copies also get their finalizers, which a copy that may yet be deleted must not have.
 */
export function syncCopies(app: App, work: Work, armed: boolean): void {
  for (const source of app.live) work.findings.push(...source.forward.findings);
  for (const expected of app.expected.values()) {
    const { sources, target } = expected;
    if (sources.every(isKept)) continue;
    if (expected.clashes.length > 0) work.findings.push(...expected.clashes);
    else if (expected.taken) work.findings.push(nameTaken(expected));
    else if (isLiveTarget(target)) {
      // A newcomer may share an active target only if it would change nothing there.
      if (!sources.some(isKept) && target?.mark.sent !== expected.sent)
        work.findings.push(nameTaken(expected));
    } else if (target !== undefined && isTerminating(target.stored)) {
      demandMark(work, target, { mark: target.mark, finalizers: [] });
    } else if (!sources.some(isKept)) syncCopy(app, work, expected, armed);
    else
      work.findings.push({
        object: expected.key,
        reason: 'TargetDeleted',
        message: 'a new source would share this missing target',
      });
  }
}

/** Copies that no source calls for, and those that only a new object can bring up to date. */
export function obsoleteCopies(app: App): Target[] {
  const unsure = app.live
    .filter(({ forward }) => !forward.complete)
    .map(({ own }) => app.setup.rules.outputKeys(own));
  if (unsure.some((keys) => keys.length === 0)) return [];
  const wanted = new Set([...unsure.flat(), ...app.kept.flatMap(({ mark }) => mark?.targets ?? [])]);
  return [...app.marked.values()].filter(
    (target) =>
      !isLiveTarget(target) &&
      (app.attempts.has(`replace ${target.uid}`) ||
        !(app.expected.has(target.key) || wanted.has(target.key))),
  );
}
