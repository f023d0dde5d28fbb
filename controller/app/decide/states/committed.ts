import type { Handover } from '../../../api/app-migration.ts';
import type { Finding } from '../../../api/finding.ts';
import { describeFinding } from '../../../api/finding.ts';
import { isTerminating } from '../../../api/object.ts';
import type { RecordedApp } from '../../model/app.ts';
import { isDeletedByTeam } from '../../model/identity.ts';
import { ownersLast } from '../../model/owners.ts';
import { Batch } from '../batch.ts';
import { moveChildren } from '../children.ts';
import type { Decision } from '../decision.ts';
import { conclude, record } from '../decision.ts';
import { finish } from '../finish.ts';
import { ensureMark } from '../marking.ts';
import { unknownChildren } from '../preflight.ts';
import type { Sides } from '../sides.ts';
import { sidesOf } from '../sides.ts';
import { reasonToGiveUp } from './closing.ts';

function activate(app: RecordedApp, batch: Batch, { id, direction }: Handover, sides: Sides): void {
  const { outgoing } = sides;
  // An operator that is shown a terminating object cleans up, which only its team's delete or its namespace's calls for.
  const incoming = sides.incoming.filter(
    (member) => app.namespaceTerminating || !isTerminating(member.stored) || isDeletedByTeam(app, member),
  );
  if (!app.namespaceTerminating && outgoing.length + incoming.length > 0) {
    // Some operators replace a child that names another owner, so none starts before its children are its own.
    batch.findings.push(...unknownChildren(app, direction));
    moveChildren(app, batch, outgoing);
  }
  for (const member of batch.isClean ? ownersLast(incoming) : []) {
    const change = { ...sides.activation(member, id), managedFields: sides.ownership(member) };
    ensureMark(batch, member, isTerminating(member.stored) ? { ...change, finalizers: undefined } : change, {
      window: 'opens',
    });
  }
}

/** The app is closed on both sides. It stays so until the cause is gone, or the request is taken back. */
function stuck(app: RecordedApp, handover: Handover, cause: Finding, others: Finding[]): Decision {
  const reason = reasonToGiveUp(app, handover);
  if (reason !== undefined) {
    const message = `${reason}, and it was stuck after its commit: ${describeFinding({ ...cause, fix: undefined })}`;
    return record(app, {
      findings: [],
      handover: { ...handover, step: 'Aborted', abandoned: true, message },
    });
  }
  const wayOut = `${handover.direction === 'Cutover' ? 'roll the app back' : 'cut the app over'} to reopen it`;
  const fix = cause.fix === undefined ? `remove the cause, or ${wayOut}` : `${cause.fix}; or ${wayOut}`;
  return conclude(app, { findings: [{ ...cause, fix }, ...others], handover }, { type: 'retry' });
}

/** Leaves the outgoing side in its operator's sight for `overlapSeconds`, unless the handover is no longer wanted. */
function overlap(app: RecordedApp, handover: Handover, { outgoing }: Sides): Decision | undefined {
  const isWanted = reasonToGiveUp(app, handover) === undefined && !app.namespaceTerminating;
  if (!isWanted || !outgoing.some(({ mark }) => mark?.overlap)) return undefined;
  if (handover.overlapUntil === undefined) {
    const overlapUntil = new Date(
      app.now + (app.setup.spec.handover.overlapSeconds ?? 0) * 1000,
    ).toISOString();
    return record(app, { findings: [], handover: { ...handover, overlapUntil } });
  }
  const ms = Date.parse(handover.overlapUntil) - app.now;
  return ms > 0 ? conclude(app, { findings: [], handover }, { type: 'wait', ms }) : undefined;
}

/** A handover after its commit: re-point the children, activate the incoming side, deactivate the outgoing one. */
export function committed(app: RecordedApp, handover: Handover): Decision {
  const sides = sidesOf(app, handover);
  const batch = new Batch(app);
  activate(app, batch, handover, sides);
  if (batch.hasActions) return { actions: batch.actions };
  const [cause, ...others] = batch.findings;
  if (cause !== undefined) return stuck(app, handover, cause, others);
  const overlapping = overlap(app, handover, sides);
  if (overlapping !== undefined) return overlapping;

  for (const member of sides.outgoing) ensureMark(batch, member, sides.deactivation(member));
  if (batch.hasActions) return { actions: batch.actions };
  return batch.isClean
    ? finish(app, handover)
    : conclude(app, { findings: batch.findings, handover }, { type: 'retry' });
}
