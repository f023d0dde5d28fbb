import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Api, DeployedApp } from './deploy-tools.ts';
import { eventually } from './wait.ts';

export type Trial = {
  /** Starts an app whose name ends in `suffix`. */
  start(suffix: string): Promise<DeployedApp>;
  /** Client-side Helm applies nothing to an object that its last revision did not name. */
  dropsChangesOnSwitch?: boolean;
};

/** The last deployed size is live; or, where the tool has dropped it, the app says so. */
async function expectDeployed(trial: Trial, app: DeployedApp, active: Api, size: number) {
  if (!trial.dropsChangesOnSwitch) return app.runs(active, size);
  await eventually(async () => {
    const condition = await app.widgets.condition(app.name, 'Deployed');
    expect(condition?.reason, app.name).toBe((await app.size(active)) === size ? 'InSync' : 'Drifted');
  });
  await app.keepsChild(active);
}

/** The orders that once destroyed an app, or lost a change in silence. */
export function testKnownOrders(trial: Trial) {
  test('the new manifests work while the app is only mirrored', async () => {
    const app = await trial.start('early');
    await app.names('Source');
    await app.deploy('new', 1);
    await app.names('Target');
    await app.runs('old', 1);
    await app.deploy('new', 2);
    await app.runs('old', 2);
    await app.widgets.move(app.name, 'CutOver');
    await app.runs('new', 2);
  });

  test('a rollback under the new manifests prunes nothing, and the old ones work again', async () => {
    const app = await trial.start('back');
    await app.widgets.move(app.name, 'CutOver');
    await app.deploy('new', 1);
    await app.widgets.move(app.name, 'Mirrored');
    await app.deploy('new', 2);
    await app.runs('old', 2);
    await app.deploy('old', 3);
    await app.names('Source');
    await expectDeployed(trial, app, 'old', 3);
  });

  test('reverting a switch that brought a bad value takes the value back', async () => {
    const app = await trial.start('revert');
    await app.widgets.move(app.name, 'CutOver');
    await app.deploy('new', 1);
    await app.deploy('new', 666);
    await app.runs('new', 666);
    await app.deploy('old', 1);
    await app.names('Source');
    await expectDeployed(trial, app, 'new', 1);
  });

  test('complete waits for the new manifests, however it is asked for, and a later revert destroys nothing', async () => {
    const app = await trial.start('complete');
    const { widgets, name } = app;
    await widgets.move(name, 'CutOver');
    await app.deploy('new', 1);
    await app.deploy('old', 1);
    expect(await app.cli('complete', '--yes')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/still names Widget.*--force/),
    });
    expect((await widgets.get(name))?.spec.state).toBe('CutOver');

    await widgets.patch(name, { state: 'Completed' });
    const waiting = { type: 'Ready', reason: 'ManifestsNotSwitched' };
    await widgets.until(name, { conditions: expect.arrayContaining([expect.objectContaining(waiting)]) });
    await app.deploy('old', 2);
    await app.runs('new', 2);
    await app.deploy('new', 2);
    await widgets.until(name, 'Completed');

    expect(await app.tool.deploy([app.manifest('old', 2)])).toBeDefined();
    await app.keepsChild('new');
    await app.deploy('new', 3);
    await app.runs('new', 3);
  });
}

const STEPS = ['edit', 'switch', 'revert', 'cutover', 'rollback', 'complete'] as const;
/** `complete` ends most of what can go wrong, so it is rarer. */
const step = fc.constantFrom(...STEPS, ...STEPS.slice(0, -1), 'switch', 'cutover');
const FIRST_SEED = Number(process.env['SHADOWSHIFT_TEST_SEED'] ?? 1);
const ORDERS = Number(process.env['SHADOWSHIFT_TEST_ORDERS'] ?? 2);

async function follow(trial: Trial, app: DeployedApp, steps: readonly (typeof STEPS)[number][]) {
  const { widgets, name } = app;
  const commits: { api: Api; size: number }[] = [{ api: 'old', size: 1 }];
  let [active, completed] = ['old' as Api, false];
  for (const [index, step] of steps.entries()) {
    const head = commits.at(-1)!;
    if (step === 'edit' || step === 'switch' || step === 'revert') {
      const other = head.api === 'old' ? 'new' : 'old';
      const commit =
        step === 'revert'
          ? (commits.at(-2) ?? head)
          : ({ api: step === 'edit' ? head.api : other, size: index + 2 } as const);
      commits.push(commit);
      const error = await app.tool.deploy([app.manifest(commit.api, commit.size)]);
      expect(error !== undefined, `step ${index}: ${error}`).toBe(completed && commit.api === 'old');
    } else if (completed) continue;
    else if (step !== 'complete') {
      await widgets.move(name, step === 'cutover' ? 'CutOver' : 'Mirrored');
      active = step === 'cutover' ? 'new' : 'old';
    } else if (active === 'new') {
      const isDrifted = (await widgets.condition(name, 'Deployed'))?.reason === 'Drifted';
      const { code, stdout } = await app.cli('complete', '--yes');
      completed = head.api === 'new' && !isDrifted;
      expect(code, `step ${index}: ${stdout}`).toBe(completed ? 0 : 1);
    }
    const { api, size } = commits.at(-1)!;
    if (!completed) await app.names(api === 'old' ? 'Source' : 'Target');
    if (!completed) await expectDeployed(trial, app, active, size);
    else if (api === 'new' && !trial.dropsChangesOnSwitch) await app.runs(active, size);
    else await app.keepsChild(active);
  }
}

/** Each `offset` gives other orders. SHADOWSHIFT_TEST_SEED and SHADOWSHIFT_TEST_ORDERS choose more. */
export function testRandomOrders(trial: Trial, offset: number) {
  for (let seed = FIRST_SEED; seed < FIRST_SEED + ORDERS; seed++) {
    const steps = fc.sample(step, { seed: seed * 100 + offset, numRuns: 12, unbiased: true });
    test(`seed ${seed} keeps the child and the last deployed value: ${steps.join(', ')}`, async () =>
      follow(trial, await trial.start(`seed-${seed}`), steps));
  }
}
