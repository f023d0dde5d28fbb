import type { Command } from 'commander';
import type { AppMigration } from '../../api/app-migration.ts';
import { APP_MIGRATIONS } from '../../api/app-migration.ts';
import { findCondition } from '../../api/conditions.ts';
import type { Migration } from '../../api/migration.ts';
import { messageOf, UserError } from '../../data/errors.ts';
import { plural } from '../../data/text.ts';
import { sleep } from '../../kube/backoff.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isConflict } from '../../kube/errors.ts';
import { inParallel } from '../../kube/parallel.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { parseDuration } from '../duration.ts';
import type { OutputFlags } from '../output.ts';
import { paint, printData, say, withOutput } from '../output.ts';
import { Progress } from '../progress.ts';
import type { FollowedApps } from './apps.ts';
import { followApps, POLL_MS, selectApps } from './apps.ts';
import type { Goal, SpecPatch, Verdict } from './goals.ts';
import { judge } from './goals.ts';

export type RequestFlags = ConnectionFlags & OutputFlags & { all?: boolean; timeout: string };
export type Request = {
  migration: string;
  apps: string[];
  flags: RequestFlags;
  goal: Goal;
  /** Runs before anything is changed, for the apps that will be asked. It may refuse some, by app name. */
  prepare?(
    client: KubeClient,
    records: AppMigration[],
    migration: Migration | undefined,
  ): Promise<Map<string, string>>;
};

type Asked = { before: AppMigration; asked: AppMigration; patch: SpecPatch; at: number };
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
    .argument('<migration>', 'the Migration')
    .argument('[apps...]', 'the apps, as `shadowshift status` names them')
    .option('--all', 'every app of the Migration');
}

/** Guarded by the resourceVersion, so that a request is never decided on an outdated state. */
async function patchSpec(client: KubeClient, record: AppMigration, spec: SpecPatch): Promise<AppMigration> {
  const metadata = { resourceVersion: record.metadata.resourceVersion };
  return client.patch<AppMigration>(APP_MIGRATIONS, record.metadata, { metadata, spec });
}

async function ask(client: KubeClient, goal: Goal, record: AppMigration): Promise<Asked | Verdict> {
  for (let before: AppMigration | undefined = record; before !== undefined;) {
    const why = goal.refusal?.(before);
    if (why !== undefined) return { type: 'failed', why };
    const patch = goal.request(before);
    try {
      return { before, patch, asked: await patchSpec(client, before, patch), at: Date.now() };
    } catch (error) {
      if (!isConflict(error)) return { type: 'failed', why: messageOf(error) };
      before = await client.get<AppMigration>(APP_MIGRATIONS, record.metadata);
    }
  }
  return { type: 'failed', why: 'it no longer exists' };
}

/** A request that failed must not come true by itself hours later. Returns false if the app moved meanwhile. */
async function revoke(
  client: KubeClient,
  goal: Goal,
  { before, asked, patch }: Asked,
  record: AppMigration,
): Promise<boolean> {
  const stands =
    record.spec.state === asked.spec.state && before.metadata.generation !== asked.metadata.generation;
  if (!stands || !goal.revocable(record)) return true;
  const spec = { state: before.spec.state, resolve: patch.resolve && null, children: patch.children && null };
  return patchSpec(client, record, spec).then(
    () => true,
    (error: unknown) => (isConflict(error) ? false : Promise.reject(error)),
  );
}

function verdictOf(followed: FollowedApps, goal: Goal, { asked, at }: Asked): [Verdict, AppMigration] {
  const record = followed.get(asked.spec.app);
  if (record === undefined) {
    // A Migration that is being deleted drops an app's record as soon as the app has arrived.
    const isOver =
      followed.migration()?.metadata.deletionTimestamp !== undefined || followed.all().length === 0;
    return [isOver ? { type: 'reached' } : { type: 'waiting', why: 'its AppMigration is gone' }, asked];
  }
  const isCurrent =
    record.metadata.uid !== asked.metadata.uid ||
    (record.metadata.generation ?? 0) >= (asked.metadata.generation ?? 0);
  const verdict = isCurrent
    ? judge(goal, asked, record, Date.now() - at)
    : ({ type: 'waiting', why: '' } as const);
  const stalled =
    verdict.type === 'waiting'
      ? findCondition(followed.migration()?.status?.conditions, 'Stalled')
      : undefined;
  const isHeldUp =
    stalled?.status === 'True' &&
    findCondition(record.status?.conditions, 'Ready')?.reason === 'MigrationStalled';
  return [
    isHeldUp ? { type: 'failed', why: `the Migration is stalled: ${stalled.message}` } : verdict,
    record,
  ];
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

async function pursue(
  client: KubeClient,
  request: Request,
  timeoutMs: number,
): Promise<Map<string, Verdict>> {
  const { migration, apps, goal } = request;
  const followed = await followApps(client, migration, apps);
  const records = await selectApps(followed, migration, apps, Date.now() + timeoutMs);
  const eligible = records.filter((record) => goal.refusal?.(record) === undefined && !goal.reached(record));
  const refused =
    eligible.length > 0 ? await request.prepare?.(client, eligible, followed.migration()) : undefined;
  const deadline = Date.now() + timeoutMs;
  const verdicts = new Map<string, Verdict>(
    records.map(({ spec }) => [spec.app, { type: 'waiting', why: '' }]),
  );
  const pending = new Map<string, Asked>();
  const stopWarning = warnOnInterrupt(migration);
  await inParallel(records, async (record) => {
    const why = refused?.get(record.spec.app);
    const result: Asked | Verdict =
      why === undefined ? await ask(client, goal, record) : { type: 'failed', why };
    if ('type' in result) verdicts.set(record.spec.app, result);
    else pending.set(record.spec.app, result);
  });
  const progress = new Progress();
  do {
    let note = '';
    for (const [app, asked] of pending) {
      const [verdict, record] = verdictOf(followed, goal, asked);
      if (verdict.type === 'failed' && !(await revoke(client, goal, asked, record))) continue;
      verdicts.set(app, verdict);
      if (verdict.type !== 'waiting') pending.delete(app);
      else note ||= verdict.why && `${app}: ${verdict.why}`;
    }
    progress.update(records.length - pending.size, records.length, note);
    // Each round parses every pending record, so many are looked at less often.
    if (pending.size > 0) await sleep(POLL_MS + pending.size / 5);
  } while (pending.size > 0 && Date.now() < deadline);
  progress.finish();
  stopWarning();
  return verdicts;
}

function print({ migration, goal, flags }: Request, verdicts: Map<string, Verdict>): void {
  const results = [...verdicts].map(([app, verdict]) => {
    if (verdict.type === 'reached') return { app, result: 'Reached', message: goal.done };
    if (verdict.type === 'failed') return { app, result: 'Failed', message: verdict.why };
    return {
      app,
      result: 'TimedOut',
      message: `not ${goal.done} after ${flags.timeout} (${verdict.why}); the request stands`,
    };
  });
  const missed = results.filter(({ result }) => result !== 'Reached');
  if (flags.output) printData(flags.output, { migration, apps: results });
  else {
    const reached = results.filter(({ result }) => result === 'Reached');
    if (reached.length > MAX_LISTED) say(`${paint('green', '✓')} ${reached.length} apps are ${goal.done}`);
    else for (const { app } of reached) say(`${paint('green', '✓')} ${app} is ${goal.done}`);
    for (const { app, message } of missed.slice(0, MAX_LISTED))
      say(`${paint('red', '✗')} ${app}: ${message}`);
  }
  if (missed[0] === undefined) return;
  const who =
    results.length === 1
      ? `${missed[0].app} is`
      : `${missed.length} of ${plural(results.length, 'app')} ${missed.length === 1 ? 'is' : 'are'}`;
  throw new UserError(`${who} not ${goal.done}; see shadowshift diff ${migration} ${missed[0].app}`);
}

/** Asks for `goal`, waits, prints the outcome per app, and fails unless every app got there. */
export async function makeRequest(request: Request): Promise<void> {
  const { apps, flags } = request;
  if (apps.length > 0 === Boolean(flags.all))
    throw new UserError('name at least one app, or give --all, and not both');
  const timeoutMs = parseDuration(flags.timeout);
  print(request, await usingCluster(flags, (client) => pursue(client, request, timeoutMs)));
}
