import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rolloutOf } from '../api/app-rollout.ts';
import { STANDBY_LABEL } from '../api/marks.ts';
import { MIGRATIONS } from '../api/migration.ts';
import type { KubeObject } from '../api/object.ts';
import { MIGRATION_POLICIES } from '../api/policy.ts';
import { equal } from '../data/json.ts';
import { parseManifests, toYaml } from '../data/yaml.ts';
import { applyCrds } from '../kube/install.ts';
import { CONFIG_MAPS, NAMESPACES } from '../kube/resources.ts';
import { waitOrFail } from '../kube/wait.ts';
import { NO_CONTROLLER_MANAGER } from '../sandbox/binaries.ts';
import { DEPLOYMENTS, startNewOperator, startOldOperator } from './operator.ts';
import * as script from './script.ts';
import { APPS, MIGRATION, NEW_WIDGETS, OLD_WIDGETS, SHADOW_WIDGETS, WIDGET_NAME } from './script.ts';
import type { Chapter, Stage } from './stage.ts';
import { AS_PERSON, PODS } from './stage.ts';
import type { NewSpec, OldSpec } from './widgets.ts';
import { newWidgetCrd, oldWidgetCrd } from './widgets.ts';

/** In the control plane's folder, where commands run. */
export const NEW_CRD_FILE = 'widgets-v2.yaml';

const NAMES = Object.keys(APPS);
const POD_COUNT = NAMES.reduce((sum, app) => sum + script.oldWidget(app).spec.size, 0);
const except = (...apps: string[]): string[] => NAMES.filter((app) => !apps.includes(app));

async function setScene(stage: Stage): Promise<void> {
  const { client, narrator, plane } = stage;
  narrator.tell(
    `Five teams run Widgets of ${OLD_WIDGETS.apiVersion}, and an operator gives each a Deployment. ` +
      'Version 2 renames fields and has a new operator. It gets a shadow group, so that both can run side by side.',
  );
  await writeFile(join(plane.folder, NEW_CRD_FILE), toYaml(newWidgetCrd(NEW_WIDGETS.apiVersion)));
  const shadow = parseManifests(
    await stage.run(`shadow-crd -f ${NEW_CRD_FILE}`, { quiet: true }),
    'shadow-crd',
  );
  await applyCrds(client, [oldWidgetCrd(OLD_WIDGETS.apiVersion), ...(shadow as KubeObject[])]);
  if (stage.hasPods) await plane.startControllerManager();
  else narrator.tell(NO_CONTROLLER_MANAGER);
  stage.operators.push(
    startOldOperator(client, OLD_WIDGETS.apiVersion),
    startNewOperator(client, SHADOW_WIDGETS.apiVersion, script.TROUBLESOME_CACHE),
  );
  for (const name of NAMES) {
    await client.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }, AS_PERSON);
    await client.create(OLD_WIDGETS, script.oldWidget(name), AS_PERSON);
  }
  await stage.check(`${NAMES.join(', ')} run on the old operator`, () => stage.runOn(OLD_WIDGETS));
  if (stage.hasPods) {
    const hasPods = async (count: number): Promise<boolean> => (await stage.list(PODS)).length === count;
    await stage.check(`they have ${POD_COUNT} Pods (Pending: this cluster has no nodes)`, () =>
      hasPods(POD_COUNT),
    );
    const spare = script.oldWidget('default', 'spare');
    await client.create(OLD_WIDGETS, spare, AS_PERSON);
    await waitOrFail("a spare Widget's Pods", () => hasPods(POD_COUNT + spare.spec.size), {
      timeoutMs: 120_000,
    });
    await client.delete(OLD_WIDGETS, spare.metadata);
    await stage.check('deleting a spare Widget deletes its Pods: that is the risk in any migration', () =>
      hasPods(POD_COUNT),
    );
  }
  for (const operator of stage.operators) operator.cleanedUp.length = 0;
  stage.firstFingerprint = await stage.fingerprint();
}

async function copy(stage: Stage): Promise<void> {
  await stage.run('install', { quiet: true });
  await stage.cli.startController();
  stage.narrator.show('', 'shadowshift controller &');
  await stage.check(
    `the live status page is at ${stage.cli.controllerUrl}`,
    async () => (await stage.cli.fetch('')) !== undefined,
  );
  stage.narrator.tell('A Migration says what moves and how. We apply this one:');
  const migration = script.migration(script.FIRST_STEPS);
  stage.narrator.show(toYaml(migration));
  await stage.client.apply(MIGRATIONS, migration, AS_PERSON);
  await stage.check('four apps are copied and verified, and billing is blocked', async () => {
    return (await stage.inPhase('Verified', except('billing'))) && stage.inPhase('Blocked', ['billing']);
  });
  await stage.check('the copies are on standby, and the old operator still runs every app', async () => {
    const copies = await stage.list(SHADOW_WIDGETS);
    return (
      copies.every(({ metadata }) => metadata.labels?.[STANDBY_LABEL] !== undefined) &&
      stage.runOn(OLD_WIDGETS)
    );
  });
}

async function unblock(stage: Stage): Promise<void> {
  const { from, to } = script.FORGOTTEN_STEP.move;
  await stage.run(`diff ${MIGRATION} billing`);
  await stage.check(`${from} would have been lost`, async () => {
    return (await stage.record('billing'))?.status?.findings?.some(({ path }) => path === from) ?? false;
  });
  stage.narrator.tell('We forgot a step, and add it to the Migration:');
  stage.narrator.show(`- move: {from: ${from}, to: ${to}}`);
  await stage.client.apply(
    MIGRATIONS,
    script.migration([...script.FIRST_STEPS, script.FORGOTTEN_STEP]),
    AS_PERSON,
  );
  await stage.check('billing unblocks by itself, and its copy has the schedule', async () => {
    const schedule = (await stage.widget<NewSpec>(SHADOW_WIDGETS, 'billing'))?.spec.backup?.schedule;
    return schedule === APPS['billing']?.backupSchedule && stage.inPhase('Verified');
  });
}

async function thereAndBack(stage: Stage): Promise<void> {
  const shop = { namespace: 'shop', name: WIDGET_NAME };
  const greeting = 'Summer sale';
  await stage.run(`cutover ${MIGRATION} shop`);
  await stage.check('the new operator runs shop, and the other apps have not moved', async () => {
    return (await stage.runOn(SHADOW_WIDGETS, ['shop'])) && stage.runOn(OLD_WIDGETS, except('shop'));
  });
  stage.narrator.tell(`The team sets spec.page.greeting to "${greeting}" on the new API.`);
  await stage.client.patch(SHADOW_WIDGETS, shop, { spec: { page: { greeting } } }, AS_PERSON);
  const isPublished = async (): Promise<boolean> =>
    equal((await stage.client.get(CONFIG_MAPS, shop))?.['data'], { greeting });
  await stage.check("the new operator writes it to the app's ConfigMap", isPublished);
  await stage.run(`rollback ${MIGRATION} shop`);
  await stage.check(`the old operator runs shop again, and the edit came back as spec.greeting`, async () => {
    const kept = (await stage.widget<OldSpec>(OLD_WIDGETS, 'shop'))?.spec.greeting === greeting;
    return kept && (await stage.runOn(OLD_WIDGETS, ['shop'])) && isPublished();
  });
}

async function canary(stage: Stage): Promise<void> {
  stage.narrator.tell('A policy moves one app, watches it, then moves the rest. Each must pass a gate:');
  stage.narrator.show(toYaml(script.CANARY.spec));
  await stage.client.apply(MIGRATION_POLICIES, script.CANARY, AS_PERSON);
  await stage.client.patch(
    MIGRATIONS,
    { name: MIGRATION },
    { spec: { policy: script.CANARY.metadata.name } },
    AS_PERSON,
  );
  const judged = async (app: string, result: string, wave: number): Promise<boolean> => {
    const record = await stage.record(app);
    const rollout = record && rolloutOf(record);
    return rollout?.result === result && rollout.wave === wave;
  };
  stage.narrator.tell(
    `The new operator has a bug: it cannot run ${script.TROUBLESOME_CACHE}, which search uses.`,
  );
  await stage.check('wave 1: accounts passes', () => judged('accounts', 'Passed', 1));
  await stage.check('wave 2: billing and catalog pass', async () => {
    return (await judged('billing', 'Passed', 2)) && judged('catalog', 'Passed', 2);
  });
  await stage.check('wave 2: search fails its gate', () => judged('search', 'Failed', 2));
  await stage.check('search rolls back by itself, alone, and is ready again', async () => {
    const back =
      (await stage.inPhase('Verified', ['search'])) && (await stage.runOn(OLD_WIDGETS, ['search']));
    return back && stage.runOn(SHADOW_WIDGETS, except('search', 'shop'));
  });
  await stage.check('shop was left alone: a rollback puts an app on hold', async () => {
    return (await stage.record('shop'))?.spec.hold === true && stage.runOn(OLD_WIDGETS, ['shop']);
  });
  await stage.run(`status ${MIGRATION}`);
}

/** The promise that matters most, for the end of each leg. */
export async function checkChildrenUntouched(stage: Stage): Promise<void> {
  const children = `${(await stage.list(DEPLOYMENTS)).length} Deployments${stage.hasPods ? ` and ${POD_COUNT} Pods` : ''}`;
  await stage.check(`the same ${children} as at the start, by UID and generation`, async () => {
    return equal(await stage.fingerprint(), stage.firstFingerprint);
  });
  await stage.check("no operator's clean-up ever ran for them", () =>
    stage.operators.every(({ cleanedUp }) => cleanedUp.length === 0),
  );
}

async function finish(stage: Stage): Promise<void> {
  stage.narrator.tell('We deploy a fixed release of the new operator, and move the last two apps.');
  await stage.operators.at(-1)?.stop();
  stage.operators.push(startNewOperator(stage.client, SHADOW_WIDGETS.apiVersion));
  await stage.run(`cutover ${MIGRATION} search shop`);
  await stage.check('the new operator runs every app', () => stage.runOn(SHADOW_WIDGETS));
  stage.narrator.tell('Completing deletes the originals. Until this step, every app could go back.');
  await stage.run(`complete ${MIGRATION} --all --yes`);
  await stage.check('every app is Completed, and no v1 Widget is left', async () => {
    return (await stage.inPhase('Completed')) && (await stage.list(OLD_WIDGETS)).length === 0;
  });
  await checkChildrenUntouched(stage);
}

export const FIRST_LEG: Chapter[] = [
  { title: 'Five apps on the old API', play: setScene },
  { title: 'Copy and verify', play: copy },
  { title: 'A field would be lost', play: unblock },
  { title: 'Cut one app over, edit it, and roll it back', play: thereAndBack },
  { title: 'A canary catches a bug', play: canary },
  { title: 'Complete', play: finish },
];
