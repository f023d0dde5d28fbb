import type { Side } from '../api/app-migration.ts';
import { UserError } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, isConflict, isTransient, TransportError } from '../kube/errors.ts';

/** Why a Migration cannot run. The message names the field and the remedy. */
export class Stall extends UserError {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** The Stall that an error amounts to. What is merely worth another try is thrown again. */
export function asStall(error: unknown, clients: Record<Side, KubeClient>): Stall {
  if (error instanceof Stall) return error;
  if (
    error instanceof TransportError &&
    clients.Target !== clients.Source &&
    error.message.includes(clients.Target.server)
  ) {
    return new Stall('TargetClusterUnreachable', `spec.targetCluster: ${error.message}`);
  }
  if (!(error instanceof ApiError) || isTransient(error) || isConflict(error)) throw error;
  return new Stall(error.code === 403 ? 'Forbidden' : 'Refused', error.message);
}
