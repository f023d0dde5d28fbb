import type { Decision } from '../decide/decision.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { Stale } from './backend.ts';
import type { Executor } from './executor.ts';

const MAX_RESTARTS = 10;

/** Decides and performs until nothing is left to do. Returns the last decision, or nothing if the app kept changing. */
export async function reconcile<D extends Decision>(
  executor: Executor,
  decide: (snapshot: Snapshot) => D,
): Promise<D | undefined> {
  while (executor.restarts < MAX_RESTARTS) {
    const decision = decide(executor.snapshot());
    try {
      await executor.execute(decision.actions);
      if (decision.result !== undefined || decision.actions.length === 0) return decision;
    } catch (error) {
      if (!(error instanceof Stale)) throw error;
      await executor.restart();
    }
  }
  return undefined;
}
