import type { AppMigration } from '../../api/app-migration.ts';
import type { Setup } from './setup.ts';

/** Another app that may still use the originals of shared kinds. */
export type Dependent = { appName: string; isAskedToComplete: boolean };

/** How far an app is on its way to Completed, in the few facts that other apps wait on. */
export type Completion = {
  isAsked: boolean;
  isDone: boolean;
  /** If nothing but other apps keeps it from completing: the kinds of its originals. */
  readyWith?: string[];
};

export function completionOf({ spec, status }: AppMigration): Completion {
  const isAsked = spec.state === 'Completed';
  const isReady = isAsked && (status?.phase === 'CutOver' || status?.phase === 'Completing');
  const kinds = status?.objects?.filter(({ side }) => side === 'Source').map(({ kind }) => kind);
  return { isAsked, isDone: status?.phase === 'Completed', readyWith: isReady ? kinds : undefined };
}

/** Apps that both have shared objects would wait for each other for ever, so they complete together. */
export function mayUseSharedOriginals(setup: Setup, completion: Completion | undefined): boolean {
  return !completion?.isDone && !completion?.readyWith?.some((kind) => setup.kindOf('Source', kind)?.shared);
}
