import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { UserError } from '../../data/errors.ts';
import { waitFor } from '../../kube/wait.ts';
import { migrationView } from '../../progress/migration-view.ts';
import { outcomeOf } from '../../progress/outcome.ts';
import type { MigrationWithApps } from '../../progress/migration.ts';
import { cacheError, groupByMigration } from '../../progress/migration.ts';
import type { Outcome } from '../../progress/outcome.ts';
import { formatSeconds } from '../../progress/wording.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { parseDuration } from '../duration.ts';
import type { Stores } from '../caches.ts';
import { startCaches } from '../caches.ts';
import type { OutputFlags } from '../output.ts';
import { printData, say, withOutput } from '../output.ts';
import { Progress } from '../progress.ts';
import { redraw } from '../screen.ts';
import { overviewText, SHOWN_APPS, statusText } from '../view-text.ts';

type Flags = ConnectionFlags &
  OutputFlags & { all?: boolean; watch?: boolean; wait?: boolean; timeout?: string };

const REFRESH_MS = 500;

function readOne({ migrations, apps }: Stores, name: string): MigrationWithApps {
  const group = groupByMigration(migrations.values(), apps.values()).find(
    ({ migration }) => migration.metadata.name === name,
  );
  if (!group) throw new UserError(`the Migration "${name}" was deleted`);
  return group;
}

function read(stores: Stores, name: string | undefined): MigrationWithApps[] {
  return name === undefined
    ? groupByMigration(stores.migrations.values(), stores.apps.values())
    : [readOne(stores, name)];
}

function textOf(groups: MigrationWithApps[], name: string | undefined, flags: Flags): string {
  const now = Date.now();
  const views = groups.map((group) => migrationView(group, { values: true, now }));
  const [view] = views;
  return name !== undefined && view
    ? statusText(view, flags.all ? Infinity : SHOWN_APPS, now)
    : overviewText(views);
}

function print(groups: MigrationWithApps[], name: string | undefined, flags: Flags): void {
  if (!flags.output) return say(textOf(groups, name, flags));
  const views = groups.map((group) => migrationView(group, { values: true, now: Date.now() }));
  printData(flags.output, name === undefined ? views : (views[0] ?? null));
}

async function watch(stores: Stores, name: string | undefined, flags: Flags): Promise<never> {
  let printed: string | undefined;
  let warned = '';
  for (; ; await sleep(REFRESH_MS)) {
    const groups = read(stores, name);
    const error = cacheError(stores);
    const warning = error ? `Cannot read the cluster, so this may be out of date: ${error.message}` : '';
    if (process.stdout.isTTY && !flags.output) {
      redraw([warning, textOf(groups, name, flags)].filter(Boolean).join('\n\n'));
      continue;
    }
    if (warning && warning !== warned) say(warning, process.stderr);
    warned = warning;
    // With the clock held still, a log gets an entry only when something has happened.
    const state = JSON.stringify(groups.map((group) => migrationView(group, { values: true, now: 0 })));
    if (state === printed) continue;
    if (printed !== undefined && flags.output !== 'json') say('---');
    print(groups, name, flags);
    printed = state;
  }
}

async function wait(stores: Stores, name: string, timeoutMs: number, flags: Flags): Promise<void> {
  const progress = new Progress();
  const look = (): Outcome => {
    const outcome = outcomeOf(readOne(stores, name), Date.now(), cacheError(stores));
    if (outcome.result !== 'Failed') progress.update(outcome.done, outcome.total, outcome.message);
    return outcome;
  };
  let outcome = look();
  await waitFor(() => (outcome = look()).result !== 'Waiting', {
    timeoutMs: timeoutMs || Infinity,
    intervalMs: REFRESH_MS,
  }).finally(() => progress.finish());
  print([readOne(stores, name)], name, flags);
  if (outcome.result === 'Succeeded') return;
  const timedOut = `timed out after ${formatSeconds(timeoutMs / 1000)}`;
  throw new UserError(outcome.result === 'Failed' ? outcome.message : `${timedOut}: ${outcome.message}`);
}

async function status(name: string | undefined, flags: Flags): Promise<void> {
  if (flags.timeout !== undefined && !flags.wait) throw new UserError('--timeout applies only with --wait');
  if (name === undefined && (flags.wait || flags.all)) {
    throw new UserError(`--${flags.wait ? 'wait' : 'all'} needs the name of a Migration`);
  }
  const timeoutMs = parseDuration(flags.timeout ?? '0');
  await usingCluster(flags, async (client) => {
    const stores = await startCaches(client, name, { withSecondLeg: true });
    if (flags.watch) await watch(stores, name, flags);
    else if (flags.wait && name !== undefined) await wait(stores, name, timeoutMs, flags);
    else print(read(stores, name), name, flags);
  });
}

export function define(command: Command): void {
  command
    .argument('[migration]', 'the Migration (default: one line for each)')
    .option('--all', `list every app, and not the ${SHOWN_APPS} that most need a look`)
    .addOption(
      command.createOption('-w, --watch', 'keep showing changes until interrupted').conflicts('wait'),
    )
    .option(
      '--wait',
      'exit 0 once the rollout succeeds or, without a policy, once every app is where it was asked to be; exit 1 on a halt',
    )
    .option(
      '--timeout <duration>',
      'with --wait: exit 1 after this long, such as 90s or 1h (default: no limit)',
    );
  withOutput(withConnection(command)).action(status);
}
