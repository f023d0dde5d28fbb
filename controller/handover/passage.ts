import type { Direction } from '../api/app-migration.ts';
import type { Mark } from '../api/marks.ts';
import { LAST_APPLIED } from '../api/object.ts';
import { digest, equal } from '../data/json.ts';
import { contentOf } from '../transform/content.ts';
import { carryOwnership } from '../transform/ownership.ts';
import type { Work } from './actions.ts';
import { firstBaseOf } from './base.ts';
import { finalizersOfCopy, generationOf, syncCopies } from './copies.ts';
import type { MarkChange } from './marking.ts';
import { demandMark, finalizersOf, inPlaceOf, nextMark, union } from './marking.ts';
import { ownersAfterRollback, ownersOf, sourcesByTarget } from './owners.ts';
import { restingState } from './tending.ts';
import type { App, Member, Source, Target } from './view.ts';
import { inState, isInFlight, isLiveTarget, mainTargetOf, outputKeysOf } from './view.ts';
import { liveTargetsOf, mirrorStatus, statusOfSource, wayBack } from './way-back.ts';

/** All that differs between a cutover and a rollback. The procedure itself is one. */
export type Passage<Out extends Member = Member, In extends Member = Member> = {
  /** What must be closed before the commit. */
  outgoing: readonly Out[];
  /** What a handover has marked so far. */
  departing: readonly Out[];
  /** What is still to be activated. */
  incoming: readonly In[];
  /** What the mark of a closed outgoing member holds. */
  pinned(member: Out): Partial<Mark>;
  /** Brings the incoming side up to date with the closed one, gives it its finalizers, and verifies it. */
  sync(work: Work, id: string): void;
  activation(member: In, id: string): MarkChange;
  /** The outgoing member's mark once the handover is over, or after an abort. */
  retirement(member: Out): Mark;
  reopening(member: Out): Mark | undefined;
};

function unique<T>(items: readonly T[]): T[] {
  return [...new Set(items)];
}

function cutover(app: App, committed: boolean): Passage<Source, Target> {
  const departing = app.live.filter(isInFlight);
  const keys = committed
    ? departing.flatMap(({ mark }) => mark?.targets ?? [])
    : app.live.flatMap(outputKeysOf);
  return {
    outgoing: app.live,
    departing,
    incoming: unique(keys.flatMap((key) => app.marked.get(key) ?? [])).filter(
      (target) => !isLiveTarget(target),
    ),
    pinned: (source) => ({ targets: outputKeysOf(source) }),
    sync: (work) => syncCopies(app, work, true),
    activation(target, id) {
      const expected = app.expected.get(target.key);
      const mark = nextMark(app, undefined, 'active', {
        sent: target.mark.sent,
        handover: id,
        ...firstBaseOf(app, target),
      });
      const managedFields =
        expected &&
        carryOwnership(expected.sources[0].stored, target.stored, (path) =>
          expected.output.route.sourcePath(path),
        );
      return { mark, finalizers: union(finalizersOf(target), finalizersOfCopy(app, target)), managedFields };
    },
    retirement: (source) => nextMark(app, source, restingState(app), { finalizers: stash(source) }),
    reopening: () => undefined,
  };
}

function stash(member: Member): string[] | undefined {
  const finalizers = finalizersOf(member);
  return finalizers.length > 0 ? finalizers : undefined;
}

function finalizersOfSource(app: App, source: Source): string[] {
  const main = mainTargetOf(app, source);
  return union(
    source.mark?.finalizers,
    finalizersOf(source),
    main && app.setup.rules.reverseFinalizers(finalizersOf(main)),
  );
}

/** One update gives a closed source the targets' edits and its finalizers, and records that it has them. */
function restore(
  app: App,
  work: Work,
  source: Source,
  id: string,
  sources: ReadonlyMap<string, Source>,
): void {
  const resolve = app.record?.spec.resolve;
  const asking = work.aside();
  const way = wayBack(app, asking, source, resolve);
  work.actions.push(...asking.actions);
  if (asking.busy) return;
  const sent = digest([id, ...liveTargetsOf(app, source).map(({ own }) => contentOf(own))]);
  const finalizers = finalizersOfSource(app, source);
  const owners = ownersAfterRollback(app, source, sources);
  const discards = way.irreversible.length > 0;
  if (source.mark?.sent !== sent) {
    const blockers = [...way.conflicts, ...(resolve === 'Source' ? [] : way.irreversible)];
    work.findings.push(...blockers);
    if (blockers.length > 0) return;
    const content = way.refused ? source.own : way.restored;
    const isCurrent =
      equal(contentOf(content), contentOf(source.own)) &&
      content.metadata.annotations?.[LAST_APPLIED] === source.own.metadata.annotations?.[LAST_APPLIED] &&
      equal(finalizers, finalizersOf(source)) &&
      equal(owners, ownersOf(source.own));
    if (!isCurrent) {
      const body = inPlaceOf(
        source,
        { ...content, status: source.stored.status },
        nextMark(app, source, 'standby', { sent }),
      );
      const object = { ...body, metadata: { ...body.metadata, finalizers, ownerReferences: owners } };
      work.demand(
        { type: 'update', id: `restore ${source.uid} ${sent}`, kind: source.kind, object, lenient: discards },
        source.key,
      );
      return;
    }
  }
  mirrorStatus(work, source, statusOfSource(app, source, way, discards));
}

function rollback(app: App): Passage<Target, Source> {
  return {
    outgoing: unique(app.kept.flatMap((source) => liveTargetsOf(app, source))),
    departing: [...app.marked.values()].filter(isInFlight),
    incoming: app.kept,
    pinned: (target) => ({ generation: generationOf(target.stored) }),
    sync(work, id) {
      const sources = sourcesByTarget(app);
      for (const source of app.kept) restore(app, work, source, id, sources);
    },
    activation(source) {
      const main = mainTargetOf(app, source);
      const route = main && app.expected.get(main.key)?.output.route;
      const managedFields =
        main && route && carryOwnership(main.stored, source.stored, (path) => route.targetPath(path));
      return { mark: undefined, finalizers: finalizersOfSource(app, source), managedFields };
    },
    retirement: (target) =>
      nextMark(app, undefined, 'standby', { generation: target.mark.generation, finalizers: stash(target) }),
    reopening: (target) => nextMark(app, target, 'active', { generation: undefined }),
  };
}

export function passageOf(app: App, direction: Direction, committed: boolean): Passage {
  return direction === 'Cutover' ? cutover(app, committed) : rollback(app);
}

/** Takes back the finalizers that an aborted rollback gave to the sources. Copies lose theirs by mirroring. */
export function disarmSources(app: App, work: Work): void {
  for (const source of app.kept) {
    if (source.mark?.sent === undefined || !inState(source, 'standby')) continue;
    demandMark(work, source, { mark: nextMark(app, source, 'standby', { sent: undefined }), finalizers: [] });
  }
}
