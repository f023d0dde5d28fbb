import type { Command } from 'commander';
import { APPROVE_ANNOTATION } from '../../api/rollout-status.ts';
import { UserError } from '../../data/errors.ts';
import { defineSteering, describeRollout } from '../steer.ts';

export function define(command: Command): void {
  defineSteering(command, ({ metadata, status }) => {
    const rollout = status?.rollout;
    const token = rollout?.waitingFor?.token;
    if (rollout === undefined || token === undefined) {
      throw new UserError(`${metadata.name} is not waiting for approval: ${describeRollout(rollout)}`);
    }
    return {
      patch: { metadata: { annotations: { [APPROVE_ANNOTATION]: token } } },
      reached: ({ waves }) => waves[rollout.wave - 1]?.state === 'Done',
      done: `is approved past wave ${rollout.wave}`,
    };
  });
}
