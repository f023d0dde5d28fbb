import { beforeAll, expect, test } from 'vitest';
import { eventually } from '../support/wait.ts';
import { pathOf } from './checker/api.ts';
import { isActive } from './checker/ledger.ts';
import type { App } from './rig/app.ts';
import { NAMESPACES } from './rig/family.ts';
import { holding } from './rig/faults.ts';
import { useRig } from './rig/rig.ts';
import { HANDOVERS, THERE_AND_BACK } from './rig/stories.ts';
import { type Fault, record, type Recording, type Subject, sweep } from './rig/sweep.ts';

const rig = useRig();
let clean: Recording;
beforeAll(async () => {
  // The Route has no child here, so that deleting it rightly takes nothing along.
  const create = async (id: string) => [await rig.addApp(id, rig.family, { routeChild: false })];
  clean = await record(rig, { name: 'mid-flight', stages: THERE_AND_BACK, create });
});

/** `event` happens to the app just before the chosen write is let through. */
function justBefore(name: string, event: (app: App) => Promise<unknown>, rest: Partial<Fault>): Fault {
  const strike: Fault['strike'] = async (call, { app }) => {
    await app.writer.round();
    await event(app);
    await call.pass();
  };
  return { name, strike, ...rest };
}

const opposite = (app: App) => (app.record?.spec?.['state'] === 'Mirrored' ? 'CutOver' : 'Mirrored');

test('a handover whose request is taken back ends on the side that was asked for last', () => {
  const recover: Fault['recover'] = async (subject, stage) => {
    await subject.app.rest();
    await stage.act(subject);
  };
  const fault = justBefore('the request is taken back', (app) => app.request(opposite(app)), { recover });
  return sweep(rig, clean, fault, HANDOVERS);
});

test('a deleted AppMigration is made again, held, and never turns a commit back', () => {
  const lost = new Map<App, { uid: string; state: unknown; committed: boolean }>();
  const event = async (app: App) => {
    const { api, path } = app.locate('record');
    const { metadata, spec, status } = await api.send('GET', path);
    const committed = (status?.['handover'] as { step: string } | undefined)?.step === 'Committed';
    lost.set(app, { uid: metadata.uid, state: spec?.['state'], committed });
    await api.send('DELETE', path);
  };
  const recover: Fault['recover'] = async (subject, stage) => {
    const { app } = subject;
    const { uid, state, committed } = lost.get(app)!;
    await app.until(() => app.record !== undefined && app.record.metadata.uid !== uid);
    await app.rest();
    expect(app.record?.spec, app.diary.join()).toMatchObject({ hold: true, ...(committed && { state }) });
    await stage.act(subject);
  };
  return sweep(rig, clean, justBefore('the AppMigration is deleted', event, { recover }), HANDOVERS);
});

test('a target that is deleted past the fence takes nothing with it, and a rollback restores it', () => {
  const event = async (app: App) => {
    app.ledger.deleted.add('route/web');
    const uid = app.objects.get('route/web')?.metadata.uid;
    await rig.collector.send('DELETE', app.locate('route/web').path);
    await app.until(() => app.objects.get('route/web')?.metadata.uid !== uid);
  };
  const recover: Fault['recover'] = async (subject, stage) => {
    const { app } = subject;
    await app.until(() => app.reports('TargetDeleted') || expect(app.pending()).toEqual([]));
    await app.move('Mirrored');
    await app.until(() => app.objects.has('route/web'));
    await stage.act(subject);
  };
  return sweep(rig, clean, justBefore('a target is deleted', event, { recover }), HANDOVERS);
});

test.for(HANDOVERS)('a namespace that is deleted during a %s goes away', (direction) => {
  const event = async (app: App) => {
    for (const key of app.objects.keys()) app.ledger.deleted.add(key);
    await rig.api.send('DELETE', pathOf(NAMESPACES, undefined, app.name));
  };
  const recover = ({ app }: Subject) => app.until(() => expect([...app.objects.keys()]).toEqual([]));
  const fault = justBefore(`the namespace is deleted in a ${direction}`, event, { recover, fatal: true });
  return sweep(rig, clean, fault, [direction]);
});

test('a deleted fence is put back, and an edit that got in meanwhile is carried or reported', async () => {
  const [witness] = await rig.mirroredApps(1);
  const isFenced = async () =>
    !(await rig.api.attempt('PATCH', `${witness!.locate('new/db').path}?dryRun=All`, { spec: { replicas: 9 } }));
  const bindings = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings';
  const fault = holding('the fence is deleted', async (subjects, release, { name }) => {
    const { onCall } = rig.proxy;
    rig.proxy.onCall = async (call) => (call.url.startsWith(bindings) && call.method === 'PATCH' ? call.drop() : onCall(call));
    await rig.api.send('DELETE', bindings);
    await eventually(async () => !(await isFenced()));
    for (const { app } of subjects) {
      app.ledger.unfenced = true;
      await app.writer.insist('db', name === 'cutover' ? 'old' : 'new', `spec.notes.${name}`, 'unfenced');
    }
    await release();
    rig.proxy.onCall = onCall;
    await eventually(isFenced);
  });
  const recover: Fault['recover'] = async ({ app }, { name }) => {
    await app.restOrConflict();
    if (!app.reports('Conflict')) return;
    await app.writer.insist('db', isActive(app.objects.get('old/db')) ? 'old' : 'new', `spec.notes.${name}`, 'unfenced');
  };
  await sweep(rig, clean, { ...fault, recover, withoutWriter: true }, HANDOVERS);
});
