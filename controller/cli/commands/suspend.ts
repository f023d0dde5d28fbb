import type { Command } from 'commander';
import { defineSteering } from '../steer.ts';

export function define(command: Command): void {
  defineSteering(command, () => ({
    patch: { spec: { suspend: true } },
    reached: ({ phase }) => phase === 'Suspended',
    done: 'is suspended',
  }));
}
