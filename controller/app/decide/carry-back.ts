// Edits travel from a target to its source in two cases: a copy that manifests name has been edited, or manifests
// name an active target, whose source must follow so that a revert to the old manifests is a real edit.
//
// The write to the source leaves a receipt on it. The targets' merge bases are moved up from that, and then the
// receipt goes. So a crash or another edit between the steps can neither repeat an edit nor lose one.
import { z } from 'zod';
import type { Finding } from '../../api/finding.ts';
import { describeFinding } from '../../api/finding.ts';
import type { Mark } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import { GROUP, objectKey } from '../../api/object.ts';
import type { Json } from '../../data/json.ts';
import { digest, equal, getOwn } from '../../data/json.ts';
import { wroteTargetLast } from '../../deployers/manifests.ts';
import { fingerprint } from '../../parity/fingerprint.ts';
import { contentOf } from '../../transform/content.ts';
import { carryOwnership } from '../../transform/ownership.ts';
import type { Write } from '../model/actions.ts';
import type { App } from '../model/app.ts';
import { activeTargetsOf, mainTargetOf } from '../model/app.ts';
import type { Source, Target } from '../model/member.ts';
import { generationOf, inState, isActiveTarget, outputKeysOf } from '../model/member.ts';
import { baseOf, isEdited } from '../model/merge-base.ts';
import { findingsOf } from '../model/outcomes.ts';
import { namesTarget, trackedObjects } from '../model/tracking.ts';
import { Batch } from './batch.ts';
import { hasEdits } from './copies.ts';
import { ensureMark, inPlaceOf, markWrite } from './marking.ts';
import { inheritedOwnership } from './own-objects.ts';
import { wayBack } from './way-back.ts';

const RECEIPT = `${GROUP}/carried`;

const receipt = z.object({
  /** The source's generation, and a digest of its labels and annotations, as the write left them. */
  left: z.tuple([z.number(), z.string()]),
  /** By key: the target's next merge base, and a digest of the content that was carried. */
  targets: z.record(z.string(), z.object({ base: z.custom<Json>(), content: z.string() })),
});
type Receipt = z.output<typeof receipt>;

function receiptOn({ stored }: Source): Receipt | undefined {
  const text = stored.metadata.annotations?.[RECEIPT];
  try {
    return text === undefined ? undefined : receipt.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function contentDigest({ unmarked }: Target): string {
  return digest(contentOf(unmarked));
}

/** The update that gives `source` the content of `restored`. `bases` are the carried targets' next merge bases. */
function carrying(source: Source, restored: KubeObject, bases: [Target, Json][]): Write {
  const [before, after] = [contentOf(source.unmarked), contentOf(restored)];
  const bumps = !equal({ ...before, metadata: null }, { ...after, metadata: null });
  const note: Receipt = {
    left: [generationOf(source.stored) + Number(bumps), digest(after.metadata)],
    targets: Object.fromEntries(
      bases.map(([target, base]) => [target.key, { base, content: contentDigest(target) }]),
    ),
  };
  const { metadata, ...content } = inPlaceOf(
    source,
    { ...restored, status: source.stored.status },
    source.mark,
  );
  const annotations = { ...metadata.annotations, [RECEIPT]: JSON.stringify(note) };
  const object = { ...content, metadata: { ...metadata, annotations } };
  return {
    type: 'update',
    basis: `carry ${source.stored.metadata.resourceVersion} ${digest(note)}`,
    kind: source.kind,
    object,
  };
}

function acknowledgement(app: App, source: Source, note: Receipt, target: Target): Partial<Mark> {
  const { base, content } = getOwn(note.targets, target.key) ?? {};
  if (!isActiveTarget(target)) return { base, sent: undefined };
  const expected = app.expected.get(target.key);
  const isUntouched = equal(note.left, [
    generationOf(source.stored),
    digest(contentOf(source.unmarked).metadata),
  ]);
  // What the old API has then defaulted is no edit to forward.
  return {
    ...(expected && isUntouched ? baseOf(app.setup, expected) : { base, sent: undefined }),
    followed: content,
  };
}

/** Finishes what a write to a source has begun. Nothing else may sync the app until this is clean. */
export function settleReceipts(app: App, batch: Batch): void {
  for (const source of [...app.activeSources, ...app.originals]) {
    const note = receiptOn(source);
    if (note === undefined) continue;
    const marks = new Batch(app);
    for (const target of Object.keys(note.targets).flatMap((key) => app.targets.get(key) ?? [])) {
      const changes = acknowledgement(app, source, note, target);
      if (!equal({ ...target.storedMark, ...changes }, target.storedMark))
        ensureMark(marks, target, { mark: { ...target.mark, ...changes } });
    }
    batch.actions.push(...marks.actions);
    batch.findings.push(...marks.findings);
    if (!marks.isClean) continue;
    // The carried fields would otherwise be shadowshift's, and the next server-side apply of the source a conflict.
    const main = mainTargetOf(app, source);
    const route = main && app.expected.get(main.key)?.output.route;
    const managedFields =
      main && route && carryOwnership(main.stored, source.stored, (path) => route.targetPath(path));
    batch.ensure(
      { ...markWrite(source, { mark: source.mark, managedFields }), basis: `settled ${digest(note)}` },
      source.key,
    );
  }
}

function asConflict(finding: Finding): Finding {
  if (finding.reason === 'Unknown' || finding.reason === 'WebhookDown') return finding;
  const message = `an edit to the copy cannot be carried to the old API: ${describeFinding({ ...finding, fix: undefined })}`;
  const fix =
    "take it out of the manifest until the app is cut over, or discard it by setting the AppMigration's spec.resolve to Source";
  return { ...finding, reason: 'Conflict', message, fix };
}

/** Merges the edits to copies into their active sources. All of an object's edits are carried, or none. */
export function carryCopyEdits(app: App, batch: Batch): void {
  const resolve = app.appMigration?.spec.resolve;
  for (const source of app.activeSources) {
    const copies = outputKeysOf(source).flatMap((key) => {
      const expected = app.expected.get(key);
      return expected?.target && hasEdits(app, expected) ? expected.target : [];
    });
    if (copies.length === 0) continue;
    const questions = new Batch(app);
    const way = wayBack(app, questions, source, resolve, copies);
    batch.actions.push(...questions.actions);
    if (questions.hasActions) continue;
    const bases = copies.map((copy): [Target, Json] => [copy, fingerprint(contentOf(copy.unmarked))]);
    const findings = [...way.conflicts, ...[...way.irreversible, ...way.declaredLosses].map(asConflict)];
    if (findings.length === 0 && way.edited) {
      const outcome = batch.ask(carrying(source, way.restored, bases));
      if (outcome === undefined) continue;
      findings.push(...findingsOf(outcome).map(asConflict));
    }
    const isDiscarded = resolve === 'Source' && findings.every(({ reason }) => reason === 'Conflict');
    if (findings.length > 0 && !isDiscarded) batch.findings.push(...findings);
    else
      for (const [copy, base] of bases)
        ensureMark(batch, copy, { mark: { ...copy.mark, base, sent: undefined } });
  }
}

/** Brings an original up to date with active targets that the manifests name, as far as the old API can hold their edits. */
export function followTargets(app: App, batch: Batch): void {
  for (const tracked of trackedObjects(app)) {
    const { source, namings, addresses } = tracked;
    // A quick revert changes nothing on the source, and may come before the switch has been seen.
    const isDeployed =
      namesTarget(tracked) || namings.some(({ tracker }) => wroteTargetLast(tracker, addresses));
    if (!isDeployed || !inState(source, 'forwarding', 'standby')) continue;
    const targets = activeTargetsOf(app, source);
    const isForwarded = targets.every(
      ({ key, mark, storedMark }) => storedMark && mark.sent === app.expected.get(key)?.sent,
    );
    const isNews = (target: Target): boolean =>
      isEdited(target, app.expected.get(target.key)) && target.mark.followed !== contentDigest(target);
    if (!isForwarded || !targets.some(isNews)) continue;
    const questions = new Batch(app);
    const way = wayBack(app, questions, source, undefined);
    const forward =
      way.edited && !way.refused ? app.setup.rules.forward(way.restored, app.conversions) : undefined;
    for (const call of forward?.pending ?? []) questions.ask({ type: 'convert', call });
    batch.actions.push(...questions.actions);
    const bases = targets.flatMap((target): [Target, Json][] => {
      const output = forward?.outputs.find(({ object }) => objectKey(object) === target.key);
      return output ? [[target, fingerprint(contentOf(output.object))]] : [];
    });
    // An edit that would add, rename or re-route a target stays where it is.
    if (questions.hasActions || bases.length !== targets.length || forward?.outputs.length !== targets.length)
      continue;
    batch.ask({ ...carrying(source, way.restored, bases), lenient: way.irreversible.length > 0 });
  }
}

/** Gives the fields of a copy that takes edits to those who own them in its source, so that their apply meets no conflict. */
export function handOverCopyFields(app: App, batch: Batch): void {
  for (const expected of app.expected.values()) {
    const { target } = expected;
    if (!target?.mark.ownsFields || isActiveTarget(target)) continue;
    const managedFields = inheritedOwnership(expected, target);
    batch.add(markWrite(target, { mark: { ...target.mark, ownsFields: undefined }, managedFields }));
  }
}
