import { MIGRATION_LABEL } from '../../../api/app-migration.ts';
import { equal } from '../../../data/json.ts';
import type { RecordedApp } from '../../model/app.ts';
import { coverageOf } from '../../model/coverage.ts';
import type { Decision } from '../decision.ts';
import { onFreshReads, REFRESH } from '../decision.ts';
import { lacksHold } from '../state.ts';
import { afterSync } from '../sync.ts';

/** The AppMigration lacks its hold or the label by which the fence finds it, or has a request that is used once. */
export function amending(app: RecordedApp): Decision {
  const { spec, status } = app.appMigration;
  const covered = coverageOf(app);
  if (spec.includeLate && !equal(covered, status?.covered))
    return onFreshReads(app, { actions: [{ type: 'writeStatus', status: { ...status, covered } }] });
  const labels = { [MIGRATION_LABEL]: app.setup.name };
  const changes = { hold: lacksHold(app) || undefined, includeLate: null };
  return onFreshReads(app, { actions: [{ type: 'patchAppMigration', labels, spec: changes }] });
}

/** `spec.resolve` settles the conflicts that there are now, and is then cleared. */
export function resolving(app: RecordedApp): Decision {
  if (app.freshness === 'cached') return REFRESH;
  return afterSync(app, () => ({ actions: [{ type: 'patchAppMigration', spec: { resolve: null } }] }));
}
