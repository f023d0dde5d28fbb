import { expect, test } from 'vitest';
import { readMark, withMark } from '../../controller/api/marks.ts';
import { migrationSpec } from '../../controller/api/migration.ts';
import { type KubeObject, objectKey } from '../../controller/api/object.ts';
import { decide, MAX_SOURCES_PER_APP } from '../../controller/handover/decide.ts';
import { createSetup } from '../../controller/handover/setup.ts';
import type { Snapshot } from '../../controller/handover/snapshot.ts';
import { migrationWith } from '../support/invalid-migrations.ts';

const kindAt = (apiVersion: string) => ({
  apiVersion,
  kind: 'Widget',
  plural: 'widgets',
  namespaced: true,
  hasStatus: true,
  hasScale: false,
});
const [OLD, NEW] = [kindAt('old.example.com/v1'), kindAt('new.example.com/v2')];
const setup = createSetup({
  name: 'widgets',
  uid: 'ours',
  generation: 1,
  controllerNamespace: 'system',
  spec: migrationSpec.parse(migrationWith({}).spec),
  resources: { Source: [OLD], Target: [NEW] },
});

function widget({ apiVersion, kind }: typeof OLD, name: string, mark?: object): KubeObject {
  const object = { apiVersion, kind, metadata: { name, namespace: 'shop', uid: `${apiVersion} ${name}` } };
  return mark
    ? withMark(object, { migration: 'ours', app: 'shop', state: 'standby', ...mark }, { standby: 'Label' })
    : object;
}

function snapshot(sources: KubeObject[], targets: KubeObject[], more: Partial<Snapshot> = {}): Snapshot {
  const byKey = (objects: KubeObject[]) => new Map(objects.map((object) => [objectKey(object), object]));
  return {
    setup,
    mode: 'run',
    app: 'shop',
    record: undefined,
    sources: byKey(sources),
    targets: byKey(targets),
    children: new Map(),
    unsourced: [],
    fresh: true,
    startedAt: 0,
    now: 0,
    nextHandoverId: 'next',
    namespaceTerminating: false,
    fenceLive: true,
    childrenUnknown: undefined,
    conversions: new Map(),
    attempts: new Map(),
    ...more,
  };
}

const recordIn = (state: 'Mirrored' | 'CutOver', status?: object) => ({
  apiVersion: 'shadowshift.dev/v1alpha1',
  kind: 'AppMigration',
  metadata: { name: 'record', namespace: 'shop', uid: 'record', generation: 1 },
  spec: { migration: 'widgets', app: 'shop', state },
  status,
});

test.each([
  [undefined, 'standby', 'Mirrored'],
  ['draining', 'standby', 'CutOver'],
  ['outgoing', 'active', 'CutOver'],
  ['forwarding', 'active', 'CutOver'],
  ['standby', 'outgoing', 'Mirrored'],
  ['released', 'active', 'Completed'],
])(
  'a lost record of a %s source and a %s target comes back held and %s, from fresh reads only',
  (source, target, state) => {
    const seen = snapshot(
      [widget(OLD, 'web', source ? { state: source } : undefined)],
      [widget(NEW, 'web', { state: target })],
    );
    expect(decide(seen).actions).toMatchObject([
      { type: 'createRecord', record: { spec: { state, hold: true } } },
    ]);
    expect(decide({ ...seen, fresh: false }).actions).toMatchObject([{ type: 'refresh' }]);
  },
);

test('a handover past its time stores the abort first, and only then reopens the source', () => {
  const handover = {
    id: 'h',
    direction: 'Cutover',
    step: 'Closing',
    startedAt: new Date(0).toISOString(),
    migrationGeneration: 1,
  };
  const objects = [[widget(OLD, 'web', { state: 'outgoing', handover: 'h' })], [widget(NEW, 'web', {})]] as [
    KubeObject[],
    KubeObject[],
  ];
  const at = (step: string) =>
    decide(
      snapshot(...objects, { now: 33_000, record: recordIn('CutOver', { handover: { ...handover, step } }) }),
    ).actions;
  expect(at('Closing')).toMatchObject([{ type: 'report', status: { handover: { step: 'Aborted' } } }]);
  expect(
    at('Aborted').map(
      (action) => action.type === 'mark' && [action.object.apiVersion, readMark(action.object)],
    ),
  ).toEqual([[OLD.apiVersion, undefined]]);
});

test('an app past the size limit is refused before anything is copied', () => {
  const sources = Array.from({ length: MAX_SOURCES_PER_APP + 1 }, (_, index) => widget(OLD, `web-${index}`));
  const findings = [{ reason: 'TooLarge', fix: expect.stringContaining('groupBy') }];
  expect(decide(snapshot(sources, [], { record: recordIn('Mirrored') })).actions).toMatchObject([
    { type: 'report', status: { phase: 'Blocked', findings } },
  ]);
});
