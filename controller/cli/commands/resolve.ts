import type { Command } from 'commander';
import { Option } from 'commander';
import { resolution } from '../requests/goals.ts';
import type { RequestFlags } from '../requests/request.ts';
import { makeRequest, withWaiting } from '../requests/request.ts';

export function define(command: Command): void {
  withWaiting(command)
    .argument('<migration>', 'the Migration')
    .argument('<app>', 'the app with the conflict')
    .addOption(
      new Option('--keep <side>', 'whose values stand where both were edited')
        .choices(['source', 'target'])
        .makeOptionMandatory(),
    )
    .action((migration: string, app: string, flags: RequestFlags & { keep: string }) =>
      makeRequest({
        migration,
        apps: [app],
        flags,
        goal: resolution(flags.keep === 'source' ? 'Source' : 'Target'),
      }),
    );
}
