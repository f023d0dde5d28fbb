import type { AppMigration, AppState, Handover } from '../../../api/app-migration.ts';
import {
  APP_MIGRATIONS,
  appMigrationName,
  MIGRATION_LABEL,
  namespaceOfApp,
} from '../../../api/app-migration.ts';
import type { App, RecordedApp } from '../../model/app.ts';
import { isCutOver } from '../../model/app.ts';
import { inState, isInFlight } from '../../model/member.ts';
import type { Decision } from '../decision.ts';
import { NOTHING, onFreshReads, record } from '../decision.ts';
import { spansNamespaces } from '../extent.ts';
import { sidesOf } from '../sides.ts';
import { newHandover } from '../start.ts';
import { hasMarksInFlight } from '../state.ts';

/** Where the marks say that the app was, or was going. */
function stateFromMarks(app: App): AppState {
  if (app.originals.some((source) => inState(source, 'deleting'))) return 'Completed';
  if ([...app.targets.values()].some(isInFlight)) return 'Mirrored';
  return isCutOver(app) || app.activeSources.some(isInFlight) ? 'CutOver' : 'Mirrored';
}

/** An app's first AppMigration, or one to replace a lost one. The latter has `hold` set. */
function newAppMigration(app: App): AppMigration {
  const { name: migration, controllerNamespace } = app.setup;
  const wasKnown = [...app.targets.values()].some(({ mark }) => !mark.inherited) || app.originals.length > 0;
  return {
    apiVersion: APP_MIGRATIONS.apiVersion,
    kind: APP_MIGRATIONS.kind,
    metadata: {
      name: appMigrationName(migration, app.name),
      namespace: spansNamespaces(app) ? controllerNamespace : namespaceOfApp(app.name),
      labels: { [MIGRATION_LABEL]: migration },
    },
    spec: { migration, app: app.name, state: stateFromMarks(app), hold: wasKnown ? true : undefined },
  };
}

/** The app has no AppMigration. */
export function unrecorded(app: App): Decision {
  const inFlight = hasMarksInFlight(app);
  const isMarked = app.targets.size > 0 || app.originals.length > 0 || inFlight;
  const isNew = app.activeSources.length > 0 && app.mode !== 'terminating';
  if (app.mode === 'releasing' ? !inFlight : !isMarked && !isNew) return NOTHING;
  const create: Decision = { actions: [{ type: 'createAppMigration', appMigration: newAppMigration(app) }] };
  // The state is read off the marks, and a stale one could turn into a rollback.
  return isMarked ? onFreshReads(app, create) : create;
}

/** The marks show a handover and the status does not: the AppMigration was lost, or a second controller began it. */
export function handoverUnrecorded(app: RecordedApp): Decision {
  const targets = [...app.targets.values()];
  const member = app.activeSources.find(isInFlight) ?? targets.find(isInFlight);
  const direction = member?.kind.side === 'Source' ? 'Cutover' : 'Rollback';
  const handover: Handover = {
    ...newHandover(app, direction),
    id: member?.mark?.handover ?? app.nextHandoverId,
  };
  const sides = sidesOf(app, { ...handover, step: 'Committed' });
  // A copy whose operator has reset its annotations has lost the id with them.
  const isReset = (key: string): boolean => app.stored.Target.has(key) && !app.targets.has(key);
  const hasActivated =
    direction === 'Cutover'
      ? targets.some((target) => inState(target, 'active') && target.mark.handover === handover.id) ||
        sides.outgoing.some(({ mark }) => Object.keys(mark?.targetMarks ?? {}).some(isReset))
      : sides.outgoing.some((target) => sides.isTakenOver(target));
  return record(app, {
    findings: [],
    handover: hasActivated ? { ...handover, step: 'Committed' } : handover,
  });
}
