import type { Command } from 'commander';
import { plural, summarize } from '../../data/text.ts';
import { confirm } from '../confirm.ts';
import { COMPLETE } from '../requests/goals.ts';
import type { Request, RequestFlags } from '../requests/request.ts';
import { makeRequest, withApps } from '../requests/request.ts';

type Flags = RequestFlags & { yes?: boolean };

function prepare(flags: Flags): Request['prepare'] {
  return async (_client, records) => {
    const apps = `${plural(records.length, 'app')} (${summarize(records.map(({ spec }) => spec.app))})`;
    await confirm(`Delete the originals of ${apps}? There is no rollback after this.`, flags.yes);
    return new Map();
  };
}

export function define(command: Command): void {
  withApps(command)
    .option('-y, --yes', 'do not ask first')
    .action((migration: string, apps: string[], flags: Flags) =>
      makeRequest({ migration, apps, flags, goal: COMPLETE, prepare: prepare(flags) }),
    );
}
