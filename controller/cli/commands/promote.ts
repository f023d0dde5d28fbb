import type { Command } from 'commander';
import type { Upgrade } from '../../api/upgrade.ts';
import { UPGRADES } from '../../api/upgrade.ts';
import { UserError } from '../../data/errors.ts';
import { plural } from '../../data/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { promotionOf } from '../../upgrade/execute.ts';
import { loadRelease } from '../../upgrade/stored-release.ts';
import { describeBlocker } from '../../upgrade/way-home/request.ts';
import { preview } from '../../upgrade/way-home/way-home.ts';
import { confirm } from '../confirm.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster } from '../connection.ts';
import { parseDuration } from '../duration.ts';
import type { OutputFlags } from '../output.ts';
import { paint, say } from '../output.ts';
import { withWaiting } from '../requests/request.ts';
import { failUnlessOnCourse, followUpgrade, printUpgrade, readUpgrade } from '../upgrade/follow.ts';

type Flags = ConnectionFlags & OutputFlags & { timeout: string; yes?: boolean };

function refuse(name: string, blockers: string[]): never {
  const lines = blockers.map((blocker) => `  ${blocker}`);
  throw new UserError([`Upgrade ${name} cannot be promoted, and stays as it is:`, ...lines].join('\n'));
}

async function request(client: KubeClient, upgrade: Upgrade, flags: Flags): Promise<Upgrade> {
  const { metadata, spec, status: { stage = 'Preparing', to = [] } = {} } = upgrade;
  const { name, uid } = metadata;
  if (spec.request === 'Abort' || metadata.deletionTimestamp) refuse(name, ['it is aborted']);
  const release = stage === 'Preparing' ? undefined : await loadRelease(client, upgrade);
  if (release === undefined) refuse(name, [`no app has moved yet; see shadowshift status ${name}`]);
  const { blockers, warnings } = await preview(client, promotionOf(name, release.crds));
  if (blockers.length > 0) refuse(name, blockers.map(describeBlocker));
  const unwatched = stage === 'Canary' ? ['Every app has moved, but the policy is still watching them.'] : [];
  const lines = [
    `This puts ${plural(release.crds.length, 'new CRD')} in place. After that, no app can go back to the old release, and the upgrade cannot be aborted.`,
    `You then deploy the new release (${to.join(', ')}) as you always do, and the rest happens by itself. Do that soon: until then, the old release runs the objects that teams create, and can drop their new fields.`,
    ...[...unwatched, ...warnings].map((warning) => `${paint('yellow', '!')} ${warning}`),
  ];
  say(`${lines.join('\n')}\n`, flags.output ? process.stderr : process.stdout);
  await confirm('Promote? This cannot be undone.', flags.yes);
  return client.patch<Upgrade>(UPGRADES, { name }, { metadata: { uid }, spec: { request: 'Promote' } });
}

async function promote(name: string, flags: Flags): Promise<void> {
  const timeoutMs = parseDuration(flags.timeout);
  const upgrade = await usingCluster(flags, async (client) => {
    const stored = await readUpgrade(client, name);
    const isAsked = stored.spec.request === 'Promote' || stored.status?.promotedAt !== undefined;
    const isOver = ({ spec, status }: Upgrade): boolean =>
      status?.promotedAt === undefined ? spec.request !== 'Promote' : status.stage !== 'Promoting';
    return followUpgrade(client, isAsked ? stored : await request(client, stored, flags), timeoutMs, isOver);
  });
  const { promotedAt, refusal } = upgrade.status ?? {};
  if (promotedAt === undefined && upgrade.spec.request !== 'Promote')
    refuse(name, refusal?.blockers ?? ['somebody withdrew the request']);
  printUpgrade(upgrade, flags);
  failUnlessOnCourse(upgrade);
}

export function define(command: Command): void {
  withWaiting(command)
    .argument('<upgrade>', 'the Upgrade')
    .option('-y, --yes', 'do not ask first')
    .action(promote);
}
