import type { Direction, Handover } from '../../api/app-migration.ts';
import { rolloutOf } from '../../api/app-rollout.ts';
import type { Mark } from '../../api/marks.ts';
import { fingerprint } from '../../parity/fingerprint.ts';
import { contentOf } from '../../transform/content.ts';
import { isSettled, statusDigest } from '../../transform/generation.ts';
import type { App } from '../model/app.ts';
import { activeTargets, handedOverKeys } from '../model/app.ts';
import type { Member, Source, Target } from '../model/member.ts';
import {
  finalizersOf,
  generationOf,
  inState,
  isActiveTarget,
  isInFlight,
  isOriginal,
  isPaused,
  outputKeysOf,
  union,
} from '../model/member.ts';
import { defaultsOf } from '../model/merge-base.ts';
import { pairsOf } from '../model/pair.ts';
import type { Batch } from './batch.ts';
import { finalizersOfCopy, syncCopies } from './copies.ts';
import type { MarkChange } from './marking.ts';
import { nextMark, withFinalizers } from './marking.ts';
import { carryingOf, marksOfOwnedTargets, restingState } from './originals.ts';
import { inheritedOwnership, returnedOwnership } from './own-objects.ts';
import { restoreSources } from './restore.ts';
import { carryCopyEdits, followedFinalizers } from './to-source.ts';
import { fullRecord } from './to-target.ts';

/** All that differs between a cutover and a rollback. The procedure itself is one. */
export type Sides<Out extends Member = Member, In extends Member = Member> = {
  /** What the handover deactivates. Once it has committed or aborted, only what it has marked. */
  outgoing: readonly Out[];
  /** What is still to be activated. */
  incoming: readonly In[];
  /** What the mark of a closed outgoing member holds. */
  pinned(member: Out): Partial<Mark>;
  /** Brings the incoming side up to date with the closed one, gives it its finalizers, and verifies it. */
  sync(batch: Batch, handoverId: string): void;
  activation(member: In, handoverId: string): MarkChange;
  /** The managedFields that an incoming member is activated with. */
  ownership(member: In): MarkChange['managedFields'];
  /** What becomes of an outgoing member once the incoming side is active. */
  deactivation(member: Out): MarkChange;
  /** Its mark after an abort. */
  reopening(member: Out): Mark | undefined;
  /** Whether a counterpart of it has been activated. */
  isTakenOver(member: Out): boolean;
};

/** Those of the `active` members that take part. A latecomer has missed the checks or the drain, and gets a handover of its own. */
function takingPart<T extends Member>(
  active: readonly T[],
  handover: Handover | undefined,
  isLatecomer: (member: T) => boolean,
): T[] {
  if (handover === undefined) return [...active];
  if (handover.step === 'Closing')
    return active.filter((member) => isInFlight(member) || !isLatecomer(member));
  return active.filter(
    (member) => isInFlight(member) && (handover.step === 'Aborted' || member.mark?.handover === handover.id),
  );
}

/** The record of a target that is being activated, when all that it has beyond its source is a default. */
function firstRecord(app: App, target: Target): Partial<Mark> {
  const expected = app.expected.get(target.key);
  const record = expected && fullRecord(app, expected);
  if (expected?.sent === target.mark.sent && expected)
    return { ...record, defaults: defaultsOf(target, expected) };
  // The source or the rules have changed since the commit. Forwarding takes it from here.
  const hasSameRules = app.appMigration?.status?.handover?.migrationGeneration === app.setup.generation;
  const base = fingerprint(contentOf(target.unmarked));
  return {
    ...record,
    base,
    sent: target.mark.sent,
    schema: undefined,
    rules: hasSameRules ? record?.rules : undefined,
  };
}

function cutover(app: App, handover: Handover | undefined): Sides<Source, Target> {
  // When the handover began, every source had its copies, and its operator had seen it.
  const isLatecomer = (source: Source): boolean =>
    handover?.drainUntil !== undefined ||
    !outputKeysOf(source).some((key) => app.targets.has(key)) ||
    (generationOf(source.stored) === 1 && source.kind.resource.hasStatus && !isSettled(source.stored));
  const outgoing = takingPart(app.activeSources, handover, isLatecomer);
  const isPinned = handover !== undefined && handover.step !== 'Closing';
  const targetsOf = (source: Source): Target[] =>
    ((isPinned && source.mark?.targets) || outputKeysOf(source)).flatMap((key) => app.targets.get(key) ?? []);
  const paused = [...app.targets.values()].filter(
    (target) => isPaused(target) && !app.expected.has(target.key),
  );
  const rollout = app.appMigration && rolloutOf(app.appMigration);
  const awaitsOperator = (rollout?.result === 'Pending' && rollout.awaitsOperator) || undefined;
  return {
    outgoing,
    incoming: [...new Set([...outgoing.flatMap(targetsOf), ...paused])].filter(
      (target) => !isActiveTarget(target),
    ),
    pinned: (source) => ({
      targets: outputKeysOf(source),
      targetMarks: marksOfOwnedTargets(app, source, outputKeysOf(source)),
      awaitsOperator,
    }),
    sync(batch) {
      carryCopyEdits(app, batch, outgoing);
      if (batch.isClean) syncCopies(app, batch, outgoing, { isIncoming: true });
    },
    activation(target, id) {
      const mark = nextMark(app, undefined, 'active', {
        handover: id,
        copiedStatus: awaitsOperator && statusDigest(target.stored),
        ...firstRecord(app, target),
      } as Partial<Mark>);
      return { mark, finalizers: union(finalizersOf(target), finalizersOfCopy(app, target)) };
    },
    ownership(target) {
      const expected = app.expected.get(target.key);
      return expected && inheritedOwnership(expected, target);
    },
    deactivation(source) {
      const targetMarks = marksOfOwnedTargets(app, source, source.mark?.targets ?? []);
      const mark = nextMark(app, source, restingState(app), { awaitsOperator: undefined, targetMarks });
      return withFinalizers(source, mark, carryingOf(app, source, mark.state));
    },
    reopening: () => undefined,
    isTakenOver: (source) => targetsOf(source).some(isActiveTarget),
  };
}

function rollback(app: App, handover: Handover | undefined): Sides<Target, Source> {
  const handedOver = handedOverKeys(app);
  const isLatecomer = ({ key }: Target): boolean =>
    handover?.drainUntil !== undefined && !handedOver.has(key);
  const outgoing = takingPart(activeTargets(app), handover, isLatecomer);
  return {
    outgoing,
    incoming: app.originals,
    pinned: ({ key, stored }) => ({
      generation: generationOf(stored),
      sourceless: !handedOver.has(key) || undefined,
    }),
    sync: (batch, id) => restoreSources(app, batch, outgoing, id),
    activation: (source) => ({
      mark: undefined,
      // The old operator adds again those that it knows. Any other would hang the team's delete.
      finalizers: followedFinalizers(app, source, pairsOf(app, source)).filter(
        (each) => !source.mark?.borrowed?.includes(each),
      ),
      dropsReceipt: true,
    }),
    ownership: (source) => returnedOwnership(app, source),
    deactivation(target) {
      const { sourceless, generation } = target.mark;
      const mark = nextMark(app, undefined, sourceless ? 'deletable' : 'standby', { generation });
      return withFinalizers(target, mark, 'none');
    },
    reopening: (target) => nextMark(app, target, 'active', { generation: undefined, sourceless: undefined }),
    isTakenOver: (target) =>
      inState(target, 'outgoing') &&
      !target.mark.sourceless &&
      (!handedOver.has(target.key) || app.expected.get(target.key)?.sources.every(isOriginal) === false),
  };
}

/** The two sides of a handover in flight, or of one that would start now in this direction. */
export function sidesOf(app: App, of: Handover | Direction): Sides {
  const [direction, handover] = typeof of === 'string' ? [of, undefined] : [of.direction, of];
  return direction === 'Cutover' ? cutover(app, handover) : rollback(app, handover);
}

export function wantedDirection(app: App): Direction {
  return app.appMigration?.spec.state === 'Mirrored' ? 'Rollback' : 'Cutover';
}
