import type { Command } from 'commander';
import type { AppMigration, SpecPatch } from '../../api/app-migration.ts';
import { APP_MIGRATIONS } from '../../api/app-migration.ts';
import type { Finding } from '../../api/finding.ts';
import type { Migration } from '../../api/migration.ts';
import { isTerminating } from '../../api/object.ts';
import { messageOf, UserError } from '../../data/errors.ts';
import { plural } from '../../data/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/conflict.ts';
import { isConflict, isNotFound } from '../../kube/errors.ts';
import { inParallel } from '../../kube/parallel.ts';
import { waitFor } from '../../kube/wait.ts';
import type { Arrival } from '../../progress/arrival.ts';
import { arrivalOf, PATIENCE_MS } from '../../progress/arrival.ts';
import { whyAppsUnknown } from '../../progress/migration.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { parseDuration } from '../duration.ts';
import type { OutputFlags } from '../output.ts';
import { paint, printData, say, withOutput } from '../output.ts';
import { Progress } from '../progress.ts';
import { migrationNamed } from '../upgrade/follow.ts';
import type { FollowedApps } from './apps.ts';
import { followApps, selectApps } from './apps.ts';
import type { Goal } from './goals.ts';
import type { ReadRemains } from './gone.ts';
import { remainsReader } from './gone.ts';
import { describeLoss, lostSince, warnOfLosses } from './losses.ts';

export type RequestFlags = ConnectionFlags & OutputFlags & { all?: boolean; timeout: string };
export type Request = {
  migration: string;
  apps: string[];
  flags: RequestFlags;
  goal: Goal;
  /** Runs before anything is changed, for the apps that will be asked. */
  prepare?(
    client: KubeClient,
    appMigrations: AppMigration[],
    migration: Migration | undefined,
  ): Promise<void>;
};

type Asked = { before: AppMigration; asked: AppMigration; patch: SpecPatch; at: number; goneAt?: number };
/** `unknown` says why `--all` may have missed apps. */
type Results = {
  done: string;
  arrivals: Map<string, Arrival>;
  unknown: string | undefined;
  losses: Map<string, Finding[] | undefined>;
  paused: Map<string, string[] | undefined>;
};
const MAX_LISTED = 20;

export function withWaiting(command: Command): Command {
  return withOutput(withConnection(command)).option(
    '--timeout <duration>',
    'how long to wait for the result',
    '5m',
  );
}

export function withApps(command: Command): Command {
  return withWaiting(command)
    .argument('<migration>', 'the Upgrade or Migration')
    .argument('[apps...]', 'the apps, as `shadowshift status` names them')
    .option('--all', 'every app of the Migration');
}

/** Guarded by the resourceVersion, so that a request is never decided on an outdated state. */
async function patchSpec(
  client: KubeClient,
  appMigration: AppMigration,
  spec: SpecPatch,
): Promise<AppMigration> {
  const metadata = { resourceVersion: appMigration.metadata.resourceVersion };
  return client.patch<AppMigration>(APP_MIGRATIONS, appMigration.metadata, { metadata, spec });
}

function ask(client: KubeClient, goal: Goal, listed: AppMigration): Promise<Asked | Arrival> {
  return retryOnConflict<Asked | Arrival>(async (isRetry) => {
    const before = isRetry ? await client.get<AppMigration>(APP_MIGRATIONS, listed.metadata) : listed;
    if (before === undefined) return { type: 'failed', why: 'it no longer exists' };
    const why = goal.refusal?.(before);
    if (why !== undefined) return { type: 'failed', why };
    const patch = goal.request(before);
    return { before, patch, asked: await patchSpec(client, before, patch), at: Date.now() };
  }).catch((error: unknown) => ({ type: 'failed', why: messageOf(error) }));
}

/** A request that failed must not come true by itself hours later. Returns false if the app moved meanwhile. */
async function revoke(
  client: KubeClient,
  goal: Goal,
  { before, asked, patch }: Asked,
  appMigration: AppMigration,
): Promise<boolean> {
  const stands =
    appMigration.spec.state === asked.spec.state && before.metadata.generation !== asked.metadata.generation;
  if (!stands || !goal.revocable(appMigration)) return true;
  const spec = {
    state: before.spec.state,
    resolve: patch.resolve && null,
    children: patch.children && null,
    force: patch.force ? null : undefined,
  };
  return patchSpec(client, appMigration, spec).then(
    () => true,
    (error: unknown) => (isConflict(error) || isNotFound(error) ? false : Promise.reject(error)),
  );
}

/** With no AppMigration to ask, only the objects themselves can show that the app has arrived. */
async function arrivalOfGone(
  followed: FollowedApps,
  goal: Goal,
  request: Asked,
  readRemains: ReadRemains,
): Promise<Arrival> {
  const last = followed.last(request.asked.spec.app) ?? request.asked;
  const migration = followed.migration();
  const isDeleted = followed.isDeleted() || (migration !== undefined && isTerminating(migration));
  // A team that cannot read the Migration does not know whether it is being deleted.
  if (goal.reachedWhenGone && (isDeleted || (migration === undefined && request.goneAt === undefined))) {
    const remains = await readRemains(last);
    if (remains === undefined)
      return { type: 'failed', why: 'its AppMigration is gone, and its sources cannot be read' };
    if (goal.reachedWhenGone(remains)) return { type: 'arrived' };
  }
  if (isDeleted) return { type: 'failed', why: 'the Migration was deleted first' };
  // The controller makes a deleted AppMigration again, if the app still has objects.
  request.goneAt ??= Date.now();
  return {
    type: Date.now() - request.goneAt > PATIENCE_MS ? 'failed' : 'waiting',
    why: 'its AppMigration is gone',
  };
}

/** One look at every app that has been asked. */
async function lookAt(
  client: KubeClient,
  followed: FollowedApps,
  goal: Goal,
  pending: ReadonlyMap<string, Asked>,
): Promise<Map<string, Arrival>> {
  const migration = followed.migration();
  const present = new Map([...pending.keys()].map((appName) => [appName, followed.get(appName)]));
  const readRemains = remainsReader(client, followed.controllerNamespace);
  const arrivals = new Map<string, Arrival>();
  for (const [appName, request] of pending) {
    const appMigration = present.get(appName);
    if (appMigration === undefined) {
      arrivals.set(appName, await arrivalOfGone(followed, goal, request, readRemains));
      continue;
    }
    request.goneAt = undefined;
    const { asked, at, patch } = request;
    let arrival = arrivalOf(appMigration, {
      asked,
      inAnyState: patch.state === undefined,
      waitedMs: Date.now() - at,
      migration,
      isThere: (each) => goal.reached(each),
    });
    if (arrival.type === 'waiting' && followed.isDeleted())
      arrival = { type: 'failed', why: 'the Migration was deleted first' };
    if (arrival.type !== 'failed' || (await revoke(client, goal, request, appMigration)))
      arrivals.set(appName, arrival);
  }
  return arrivals;
}

/** A finding about a whole app already begins with its name. */
function about(app: string, message: string): string {
  return message.startsWith(`${app}: `) ? message : `${app}: ${message}`;
}

/** Ctrl-C looks like a cancellation, and it is none. */
function warnOnInterrupt(migration: string): () => void {
  const warn = (): void => {
    say(
      `\nStopped waiting. What was already requested still goes ahead; see shadowshift status ${migration}`,
      process.stderr,
    );
    process.kill(process.pid, 'SIGINT');
  };
  process.once('SIGINT', warn);
  return () => process.off('SIGINT', warn);
}

async function askAndWait(client: KubeClient, request: Request, timeoutMs: number): Promise<Results> {
  const { migration, apps, goal } = request;
  const followed = await followApps(client, migration, apps);
  const appMigrations = await selectApps(client, followed, migration, apps, timeoutMs);
  const stored = followed.migration();
  const unknown = apps.length === 0 && stored ? whyAppsUnknown(stored)?.message : undefined;
  const eligible = appMigrations.filter(
    (appMigration) => goal.refusal?.(appMigration) === undefined && !goal.reached(appMigration),
  );
  if (eligible.length > 0) await request.prepare?.(client, eligible, followed.migration());
  const arrivals = new Map<string, Arrival>(
    appMigrations.map(({ spec }) => [spec.app, { type: 'waiting', why: '' }]),
  );
  const pending = new Map<string, Asked>();
  warnOfLosses(goal, eligible);
  const stopWarning = warnOnInterrupt(migration);
  await inParallel(appMigrations, async (appMigration) => {
    const result = await ask(client, goal, appMigration);
    if ('type' in result) arrivals.set(appMigration.spec.app, result);
    else pending.set(appMigration.spec.app, result);
  });
  const progress = new Progress();
  const isOver = async (): Promise<boolean> => {
    let note = '';
    for (const [appName, arrival] of await lookAt(client, followed, goal, pending)) {
      arrivals.set(appName, arrival);
      if (arrival.type !== 'waiting') pending.delete(appName);
      else note ||= arrival.why && about(appName, arrival.why);
    }
    progress.update(appMigrations.length - pending.size, appMigrations.length, note);
    return pending.size === 0;
  };
  // Each round parses every pending AppMigration, so many are looked at less often.
  await waitFor(isOver, { timeoutMs, intervalMs: () => 50 + pending.size / 5 });
  progress.finish();
  stopWarning();
  const losses = new Map(
    eligible.map((before) => [before.spec.app, lostSince(before, followed.last(before.spec.app))]),
  );
  const paused = new Map(eligible.map(({ spec }) => [spec.app, followed.last(spec.app)?.status?.paused]));
  return { done: goal.done(stored), arrivals, unknown, losses, paused };
}

function print({ migration, flags }: Request, { done, arrivals, unknown, losses, paused }: Results): void {
  const results = [...arrivals].map(([app, arrival]) => {
    if (arrival.type === 'arrived')
      return { app, result: 'Reached', message: done, lost: losses.get(app), paused: paused.get(app) };
    if (arrival.type === 'failed') return { app, result: 'Failed', message: arrival.why };
    return {
      app,
      result: 'TimedOut',
      message: `not ${done} after ${flags.timeout} (${arrival.why}); the request stands`,
    };
  });
  const missed = results.filter(({ result }) => result !== 'Reached');
  if (flags.output) printData(flags.output, { migration, apps: results });
  else {
    const reached = results.filter(({ result }) => result === 'Reached');
    if (reached.length > MAX_LISTED) say(`${paint('green', '✓')} ${reached.length} apps are ${done}`);
    else for (const { app } of reached) say(`${paint('green', '✓')} ${app} is ${done}`);
    for (const { app, lost = [], paused: keys = [] } of reached) {
      for (const key of keys)
        say(`${paint('yellow', '!')} ${key} has no source, so it is paused until ${app} is cut over again`);
      for (const loss of lost) say(`${paint('yellow', '!')} ${app} lost ${describeLoss(loss)}`);
    }
    for (const { app, message } of missed.slice(0, MAX_LISTED))
      say(`${paint('red', '✗')} ${about(app, message)}`);
  }
  if (missed[0] === undefined) {
    if (unknown === undefined) return;
    throw new UserError(`there may be more apps, which are not ${done}: ${unknown}`);
  }
  const who =
    results.length === 1
      ? `${missed[0].app} is`
      : `${missed.length} of ${plural(results.length, 'app')} ${missed.length === 1 ? 'is' : 'are'}`;
  throw new UserError(`${who} not ${done}; see shadowshift diff ${migration} ${missed[0].app}`);
}

/** Asks for `goal`, waits, prints the outcome per app, and fails unless every app got there. */
export async function makeRequest(request: Request): Promise<void> {
  const { apps, flags } = request;
  if (apps.length > 0 === Boolean(flags.all))
    throw new UserError('name at least one app, or give --all, and not both');
  const timeoutMs = parseDuration(flags.timeout);
  const results = await usingCluster(flags, async (client) =>
    askAndWait(client, { ...request, migration: await migrationNamed(client, request.migration) }, timeoutMs),
  );
  print(request, results);
}
