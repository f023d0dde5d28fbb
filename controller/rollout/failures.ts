import type { PolicySpec } from '../api/policy.ts';
import type { RolloutFailure, RolloutStatus } from '../api/rollout-status.ts';
import { plural, summarize } from '../data/text.ts';
import { outcomeOfFailure } from '../progress/failures.ts';
import type { StagedApp } from './stage.ts';

/** Oldest first. With `resumes`, only those since that resume. */
export function failuresOf(entries: readonly StagedApp[], resumes?: number): RolloutFailure[] {
  const failures = entries.flatMap((entry): RolloutFailure[] => {
    const { stamp } = entry;
    if (stamp?.result !== 'Failed' || (resumes !== undefined && stamp.resumes !== resumes)) return [];
    const { wave, gate, reason = 'Failed', value, since } = stamp;
    return [
      { app: entry.app.app, wave, gate, reason, value, at: since, outcome: outcomeOfFailure(entry.app) },
    ];
  });
  return failures.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}

export function haltFor(
  failures: readonly RolloutFailure[],
  policy: PolicySpec,
  migration: string,
): Omit<NonNullable<RolloutStatus['halt']>, 'token'> | undefined {
  for (const reason of ['Irreversible', 'RollbackBlocked'] as const) {
    const apps = failures.filter(({ outcome }) => outcome === reason).map(({ app }) => app);
    if (apps.length === 0) continue;
    const why = reason === 'Irreversible' ? 'a rollback would discard edits' : 'the rollback is blocked';
    const advice = `see shadowshift diff ${migration} ${apps[0]}`;
    return {
      reason,
      message: `${summarize(apps)} failed and stays on the new API, because ${why} (${advice})`,
    };
  }
  if (failures.length <= policy.maxFailures) return undefined;
  const apps = summarize(failures.map(({ app, gate }) => `${app} (${gate ? `gate ${gate}` : 'cutover'})`));
  return {
    reason: 'TooManyFailures',
    message: `${plural(failures.length, 'app')} failed and maxFailures is ${policy.maxFailures}: ${apps}`,
  };
}
