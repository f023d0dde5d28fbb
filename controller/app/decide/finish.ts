import type { Handover } from '../../api/app-migration.ts';
import type { RecordedApp } from '../model/app.ts';
import type { Decision } from './decision.ts';
import { AGAIN, conclude } from './decision.ts';
import { courseOf, hasMarksInFlight, isFrozen } from './state.ts';
import { frozen } from './states/frozen.ts';
import type { Assessment } from './status.ts';
import { afterSync } from './sync.ts';

function waitingAfter(app: RecordedApp, ended: Handover): Assessment['waiting'] {
  if (ended.step === 'Aborted') return { reason: 'Aborted', message: `Aborted: ${ended.message}` };
  if (courseOf(app) !== `${ended.direction}Due`) return undefined;
  return { reason: 'NewObjects', message: 'The objects that were created during the handover are next' };
}

/** Ends a handover whose last write is done. The app is synced first, so that status never runs ahead of it. */
export function finish(app: RecordedApp, ended: Handover): Decision {
  // Marks that a second controller left are the next handover's business.
  if (hasMarksInFlight(app)) return conclude(app, { findings: [], ended }, AGAIN);
  if (isFrozen(app)) return frozen(app, ended);
  const waiting = waitingAfter(app, ended);
  const hasArrived =
    waiting === undefined && ended.direction === 'Cutover' && app.appMigration.spec.state === 'CutOver';
  const result = hasArrived && courseOf(app) === 'AtRest' ? undefined : AGAIN;
  return afterSync(app, ({ assessment }) => conclude(app, { ...assessment, ended, waiting }, result), {
    isEnding: true,
  });
}
