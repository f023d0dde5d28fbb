import type { Command } from 'commander';
import { rollback } from '../requests/goals.ts';
import type { RequestFlags } from '../requests/request.ts';
import { makeRequest, withApps } from '../requests/request.ts';

export function define(command: Command): void {
  withApps(command)
    .option('--discard-edits', 'lose the edits that cannot come back, and let the source win conflicts')
    .action((migration: string, apps: string[], flags: RequestFlags & { discardEdits?: boolean }) =>
      makeRequest({ migration, apps, flags, goal: rollback(flags.discardEdits === true) }),
    );
}
