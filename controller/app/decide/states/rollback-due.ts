import type { Finding } from '../../../api/finding.ts';
import type { RecordedApp } from '../../model/app.ts';
import { activeTargets, handedOverKeys } from '../../model/app.ts';
import { childMoves } from '../children.ts';
import type { Decision } from '../decision.ts';
import { REFRESH } from '../decision.ts';
import { start } from '../start.ts';
import { afterSync } from '../sync.ts';

function replacedTargets(app: RecordedApp): Finding[] {
  const message = 'it has replaced the target, and would stay active beside the source';
  return [...handedOverKeys(app)]
    .filter((key) => app.stored.Target.has(key) && !app.targets.has(key))
    .map((object) => ({ object, reason: 'NameTaken', message, fix: 'delete it, or delete the source' }));
}

/** The app should be on the old API, and part of it is not. Only what would lose data stands in the way. */
export function rollbackDue(app: RecordedApp): Decision {
  const { resolve } = app.appMigration.spec;
  if (resolve !== undefined && app.freshness === 'cached') return REFRESH;
  return afterSync(
    app,
    ({ assessment, conflicts }) => {
      const lost = resolve === 'Source' ? [] : (assessment.irreversible ?? []);
      const children = childMoves(app, activeTargets(app)).findings;
      return start(app, assessment, 'Rollback', [
        ...conflicts,
        ...lost,
        ...replacedTargets(app),
        ...children,
      ]);
    },
    { isUrgent: true },
  );
}
