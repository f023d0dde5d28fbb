// From a verdict without refusals to a running Upgrade.
import { MIGRATIONS } from '../../api/migration.ts';
import { DEFAULT_NAMESPACE, qualifiedName } from '../../api/object.ts';
import { MIGRATION_POLICIES } from '../../api/policy.ts';
import { returnNameOf } from '../../api/retirement.ts';
import type { Upgrade } from '../../api/upgrade.ts';
import { hasEnded, UPGRADE_LABEL, UPGRADES } from '../../api/upgrade.ts';
import { UserError } from '../../data/errors.ts';
import type { KubeClient } from '../../kube/client.ts';
import { canI } from '../../kube/identity.ts';
import { EVERY_KIND } from '../../kube/resources.ts';
import { waitOrFail } from '../../kube/wait.ts';
import { isStalled } from '../../progress/upgrade-view.ts';
import type { Start } from '../../upgrade/start.ts';
import { amendUpgrade, canAmend, startUpgrade } from '../../upgrade/start.ts';
import { confirm } from '../confirm.ts';
import { abortUpgrade, refuseIfPromoted } from './abort.ts';
import type { RunningController } from './find-controller.ts';
import { findController } from './find-controller.ts';
import { findUpgrade } from './follow.ts';

export type BeginFlags = { policy?: string; image?: string; yes?: boolean };

const HOW_TO_INSTALL = [
  'no shadowshift controller is running. Install it from a checkout, with an image built from deploy/Dockerfile:',
  `  helm install shadowshift deploy/chart -n ${DEFAULT_NAMESPACE} --create-namespace --set image.repository=REGISTRY/shadowshift`,
  'Or run it on this machine until the upgrade has ended: shadowshift install && shadowshift controller',
].join('\n');

/** What a real run needs besides a good verdict. */
export async function requireController(
  client: KubeClient,
  name: string,
  flags: BeginFlags,
): Promise<RunningController> {
  if (!(await canI(client, { verb: '*', resource: EVERY_KIND })))
    throw new UserError('only a cluster administrator can start an upgrade');
  const controller = await findController(client);
  if (controller === undefined) throw new UserError(HOW_TO_INSTALL);
  if (!controller.image && !flags.image)
    throw new UserError("the controller runs outside the cluster, so give the sidecar's image with --image");
  if (flags.policy !== undefined && !(await client.get(MIGRATION_POLICIES, { name: flags.policy })))
    throw new UserError(
      `--policy: there is no MigrationPolicy "${flags.policy}"; apply it first, or leave this out`,
    );
  for (const leg of [name, returnNameOf(name)]) {
    const migration = await client.get(MIGRATIONS, { name: leg });
    if (migration && migration.metadata.labels?.[UPGRADE_LABEL] !== name)
      throw new UserError(
        `Migration ${leg} exists; finish it, and then: kubectl delete ${qualifiedName(MIGRATIONS)} ${leg}`,
      );
  }
  const earlier = await findUpgrade(client, name);
  if (earlier && !hasEnded(earlier)) refuseIfPromoted(earlier);
  return controller;
}

async function makeWay(client: KubeClient, earlier: Upgrade): Promise<void> {
  const { name, uid } = earlier.metadata;
  const last = hasEnded(earlier) ? earlier : await abortUpgrade(client, earlier, 0);
  if (isStalled(last)) {
    const { message, details = [] } = last.status?.waitingFor ?? {};
    const summary = `the abort of the earlier try has stopped: ${message}; see shadowshift status ${name}`;
    throw new UserError([summary, ...details].join('\n  '));
  }
  await client.delete(UPGRADES, { name, uid });
  await waitOrFail(`the earlier Upgrade ${name} to go`, async () => !(await client.get(UPGRADES, { name })));
}

export async function begin(client: KubeClient, start: Start, yes: boolean | undefined): Promise<Upgrade> {
  const earlier = await findUpgrade(client, start.release.migration.metadata.name);
  const isRunning = earlier !== undefined && !hasEnded(earlier);
  if (isRunning && (await canAmend(client, earlier, start.release))) {
    await confirm('This release is being tried already. Give that try these rules?', yes);
    return amendUpgrade(client, start);
  }
  const abortFirst = isRunning ? 'Another try is running, and is aborted first. ' : '';
  const rights = start.controller.account ? 'The controller is a cluster administrator until the end. ' : '';
  await confirm(`${abortFirst}${rights}Start the upgrade?`, yes);
  if (earlier) await makeWay(client, earlier);
  return startUpgrade(client, start);
}
