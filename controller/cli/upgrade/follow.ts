// Finding an Upgrade by its name, and waiting for its controller.
import { randomUUID } from 'node:crypto';
import type { Upgrade } from '../../api/upgrade.ts';
import { hasEnded, REFRESH_ANNOTATION, UPGRADES } from '../../api/upgrade.ts';
import { messageOf, UserError } from '../../data/errors.ts';
import { summarize } from '../../data/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isTransient, unlessNotFound, unlessUnreadable } from '../../kube/errors.ts';
import { waitFor } from '../../kube/wait.ts';
import { currentLegOf, isStalled, UNSEEN, upgradeView } from '../../progress/upgrade-view.ts';
import { formatSeconds } from '../../progress/wording.ts';
import { ControllerLeases } from '../../telemetry/controller-leases.ts';
import type { ConnectionFlags } from '../connection.ts';
import { connectionWords } from '../connection.ts';
import type { OutputFlags } from '../output.ts';
import { printData, say } from '../output.ts';
import { Progress } from '../progress.ts';
import { upgradeText } from '../view-text.ts';

/** Undefined also for a team that may not read Upgrades, and where their CRD is not installed. */
export function findUpgrade(client: KubeClient, name: string): Promise<Upgrade | undefined> {
  return client.get<Upgrade>(UPGRADES, { name }).catch(unlessUnreadable);
}

export async function readUpgrade(client: KubeClient, name: string): Promise<Upgrade> {
  const { items = [] } = (await client.list<Upgrade>(UPGRADES).catch(unlessNotFound)) ?? {};
  const upgrade = items.find(({ metadata }) => metadata.name === name);
  if (upgrade) return upgrade;
  const known = summarize(items.map(({ metadata }) => metadata.name)) || 'none';
  throw new UserError(`there is no Upgrade "${name}"; this cluster has ${known}`);
}

/** An Upgrade's name stands for the Migration that holds its apps now. */
export async function migrationNamed(client: KubeClient, name: string): Promise<string> {
  const upgrade = await findUpgrade(client, name);
  return upgrade && !hasEnded(upgrade) ? currentLegOf(upgrade) : name;
}

/** So that a status from before the user's last step, such as a `helm upgrade`, ends no wait. */
async function askForFreshLook(client: KubeClient, name: string): Promise<string | undefined> {
  const token = randomUUID();
  const patch = { metadata: { annotations: { [REFRESH_ANNOTATION]: token } } };
  return client.patch(UPGRADES, { name }, patch).then(() => token, unlessUnreadable);
}

/** Waits until it has ended, or is a person's move. One that was deleted meanwhile is returned as last seen. */
export async function followUpgrade(
  client: KubeClient,
  from: Upgrade,
  timeoutMs: number,
  isOver = hasEnded,
): Promise<Upgrade> {
  const { name, uid } = from.metadata;
  if (hasEnded(from)) return from;
  const token = await askForFreshLook(client, name);
  const [progress, leases] = [new Progress(), new ControllerLeases(client)];
  let [upgrade, note] = [from, ''];
  const look = async (): Promise<boolean> => {
    const stored = await client.get<Upgrade>(UPGRADES, { name });
    if (stored === undefined || stored.metadata.uid !== uid) return true;
    upgrade = stored;
    const { metadata, status = {} } = upgrade;
    const controller = status.controllerLease && (await leases.read(status.controllerLease));
    const { stage, move, message } = upgradeView(upgrade, { values: true, now: Date.now(), controller });
    // Another wait may have asked since.
    const isFresh = token === undefined || status.refreshed === metadata.annotations?.[REFRESH_ANNOTATION];
    const isAbsent = controller?.state === 'Absent';
    note = `${stage}: ${isFresh || isAbsent ? message : UNSEEN}`;
    const { installed, canary } = status;
    const moved = (status.promotedAt ? installed : canary)?.apps ?? 0;
    progress.update(moved, (installed?.apps ?? 0) + (canary?.apps ?? 0), note);
    return isOver(upgrade) || (isFresh && move === 'You' && !isAbsent);
  };
  const tolerant = (): Promise<boolean> =>
    look().catch((error: unknown) => {
      if (!isTransient(error)) throw error;
      note = `cannot read the cluster: ${messageOf(error)}`;
      return false;
    });
  const options = { timeoutMs: timeoutMs || Infinity, intervalMs: 500 };
  if (await waitFor(tolerant, options).finally(() => progress.finish())) return upgrade;
  throw new UserError(`timed out after ${formatSeconds(timeoutMs / 1000)}, and it goes on. ${note}`);
}

export function printUpgrade(upgrade: Upgrade, flags: ConnectionFlags & OutputFlags): void {
  const now = Date.now();
  const view = upgradeView(upgrade, { values: true, now, connection: connectionWords(flags) });
  if (flags.output) printData(flags.output, view);
  else say(upgradeText(view));
}

/** A wait succeeds at a planned step for a person, and at the end. */
export function failUnlessOnCourse(upgrade: Upgrade): void {
  const { metadata, status } = upgrade;
  const subject = `Upgrade ${metadata.name}`;
  if (status?.stage === 'Aborted') throw new UserError(`${subject} was aborted`);
  if (isStalled(upgrade)) throw new UserError(`${subject} is stalled: ${status?.waitingFor?.message}`);
  if (status?.stage !== 'Succeeded' && metadata.deletionTimestamp)
    throw new UserError(`${subject} was deleted`);
}
