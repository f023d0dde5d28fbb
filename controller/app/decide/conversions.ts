import type { Action } from '../model/actions.ts';
import type { App } from '../model/app.ts';

/** The calls to conversion webhooks without which the app's targets are unknown. */
export function pendingCalls(app: App): Action[] {
  return [...app.activeSources, ...app.originals]
    .flatMap(({ forward }) => forward.pending)
    .map((call): Action => ({ type: 'convert', call }))
    .filter((action) => app.outcomes.of(action) === undefined);
}
