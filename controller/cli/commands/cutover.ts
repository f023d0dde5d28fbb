import type { Command } from 'commander';
import { CUTOVER } from '../requests/goals.ts';
import type { RequestFlags } from '../requests/request.ts';
import { makeRequest, withApps } from '../requests/request.ts';

export function define(command: Command): void {
  withApps(command).action((migration: string, apps: string[], flags: RequestFlags) =>
    makeRequest({ migration, apps, flags, goal: CUTOVER }),
  );
}
