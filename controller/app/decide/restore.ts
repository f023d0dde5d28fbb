import type { Finding } from '../../api/finding.ts';
import type { Mark } from '../../api/marks.ts';
import { withMark } from '../../api/marks.ts';
import { groupKind, LAST_APPLIED, objectKey } from '../../api/object.ts';
import { digest, equal } from '../../data/json.ts';
import { fingerprint } from '../../parity/fingerprint.ts';
import { contentOf } from '../../transform/content.ts';
import type { App } from '../model/app.ts';
import { activeTargetsOf, handedOverKeys, mainTargetOf } from '../model/app.ts';
import type { Source, Target } from '../model/member.ts';
import { finalizersOf } from '../model/member.ts';
import { mergedContent } from '../model/merge-base.ts';
import { ownersAfterRollback, ownersOf, sourcesByTarget } from '../model/owners.ts';
import { Batch } from './batch.ts';
import { inPlaceOf, nextMark, union } from './marking.ts';
import { mayRemoveFields } from './pruning.ts';
import { mirrorStatus, statusOfSource, wayBack } from './way-back.ts';

export function finalizersOfSource(app: App, source: Source): string[] {
  const main = mainTargetOf(app, source);
  return union(
    source.mark?.finalizers,
    finalizersOf(source),
    main && app.setup.rules.reverseFinalizers(union(main.mark.finalizers, finalizersOf(main))),
  );
}

/** Lets the targets' merge bases catch up with the source, should the rollback be aborted. */
function restoredTargets(app: App, source: Source): Mark['restored'] {
  return Object.fromEntries(
    activeTargetsOf(app, source).map(({ key, mark, unmarked }) => [
      key,
      mark.sent === app.expected.get(key)?.sent ? app.setup.rules.hash : fingerprint(contentOf(unmarked)),
    ]),
  );
}

/** What a source's mark holds as `sent` once this handover has restored it. */
function stampOf(app: App, source: Source, handoverId: string): string {
  return digest([handoverId, ...activeTargetsOf(app, source).map(({ unmarked }) => contentOf(unmarked))]);
}

/** The edits that restoring the originals will lose. Afterwards they can no longer be told from the sources' own. */
export function editsToBeLost(app: App, batch: Batch, handoverId: string): Finding[] {
  const discards = app.appMigration?.spec.resolve === 'Source';
  return app.originals
    .filter((source) => source.mark?.sent !== stampOf(app, source, handoverId))
    .flatMap((source) => {
      const { declaredLosses, irreversible } = wayBack(app, batch, source, app.appMigration?.spec.resolve);
      if (!discards) return declaredLosses;
      const outvoted = activeTargetsOf(app, source).flatMap((target) => {
        const expected = app.expected.get(target.key);
        return expected ? mergedContent(expected, target, undefined).conflicts : [];
      });
      return [...outvoted, ...irreversible, ...declaredLosses].map((finding) => ({
        ...finding,
        fix: undefined,
      }));
    });
}

/** One update gives a closed source the targets' edits and its finalizers, and records that it has them. */
function restore(
  app: App,
  batch: Batch,
  source: Source,
  handoverId: string,
  sources: ReadonlyMap<string, Source>,
): void {
  const resolve = app.appMigration?.spec.resolve;
  const questions = new Batch(app);
  const way = wayBack(app, questions, source, resolve);
  batch.actions.push(...questions.actions);
  if (questions.hasActions) return;
  const sent = stampOf(app, source, handoverId);
  const discards = way.irreversible.length > 0;
  if (source.mark?.sent !== sent) {
    const blockers = [...way.conflicts, ...(resolve === 'Source' ? [] : way.irreversible)];
    batch.findings.push(...blockers);
    if (blockers.length > 0) return;
    const content = way.refused ? source.unmarked : way.restored;
    if (!mayRemoveFields(batch, contentOf(source.unmarked), contentOf(content), activeTargetsOf(app, source)))
      return;
    const finalizers = finalizersOfSource(app, source);
    const owners = ownersAfterRollback(app, source, sources);
    const isCurrent =
      equal(contentOf(content), contentOf(source.unmarked)) &&
      content.metadata.annotations?.[LAST_APPLIED] === source.unmarked.metadata.annotations?.[LAST_APPLIED] &&
      equal(finalizers, finalizersOf(source)) &&
      equal(owners, ownersOf(source.unmarked));
    if (!isCurrent) {
      const mark = nextMark(app, source, 'standby', { sent, restored: restoredTargets(app, source) });
      const body = inPlaceOf(source, { ...content, status: source.stored.status }, mark);
      const object = { ...body, metadata: { ...body.metadata, finalizers, ownerReferences: owners } };
      return batch.ensure(
        { type: 'update', basis: sent, kind: source.kind, object, lenient: discards },
        source.key,
      );
    }
  }
  mirrorStatus(batch, source, statusOfSource(app, source, way, discards));
}

/** Makes an original for a target that has none. Where the rules or the server allow none, the target is paused. */
function giveSource(app: App, batch: Batch, target: Target): void {
  const { setup } = app;
  const source = setup.rules.sourceFor(target.unmarked);
  const kind = source && setup.kindOf('Source', groupKind(source));
  if (source === undefined || kind === undefined || app.stored.Source.has(objectKey(source))) return;
  const changes = { targets: [target.key], sent: 'new', restored: { [target.key]: setup.rules.hash } };
  const object = withMark(source, nextMark(app, undefined, 'standby', changes), kind.operator);
  const outcome = batch.ask({ type: 'create', basis: target.uid, kind, object });
  if (outcome?.type === 'unknown') batch.findings.push(...outcome.findings);
}

/** Brings the originals up to date with the closed targets. */
export function restoreSources(
  app: App,
  batch: Batch,
  outgoing: readonly Target[],
  handoverId: string,
): void {
  const handedOver = handedOverKeys(app);
  for (const target of outgoing) if (!handedOver.has(target.key)) giveSource(app, batch, target);
  if (!batch.isClean) return;
  const sources = sourcesByTarget(app);
  for (const source of app.originals) restore(app, batch, source, handoverId, sources);
}
