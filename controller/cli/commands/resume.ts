import type { Command } from 'commander';
import { RESUME_ANNOTATION } from '../../api/rollout-status.ts';
import { defineSteering } from '../steer.ts';

export function define(command: Command): void {
  defineSteering(command, ({ spec, status }) => {
    const token = status?.rollout?.halt?.token;
    if (token === undefined && !spec.suspend) {
      return { reached: ({ phase }) => phase !== 'Suspended', done: 'was neither suspended nor halted' };
    }
    const metadata = token === undefined ? undefined : { annotations: { [RESUME_ANNOTATION]: token } };
    return {
      patch: { metadata, spec: { suspend: false } },
      reached: ({ phase, halt }) => phase !== 'Suspended' && (token === undefined || halt?.token !== token),
      done: 'is resumed',
    };
  });
}
