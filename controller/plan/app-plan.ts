import type { Schema } from '../api/crd.ts';
import type { Finding } from '../api/finding.ts';
import { readMark } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { groupKind, objectKey } from '../api/object.ts';
import { getOwn } from '../data/json.ts';
import { assignChild, childrenOf } from '../handover/children.ts';
import { MAX_SOURCES_PER_APP, tooLarge } from '../handover/decide.ts';
import { terminating } from '../handover/handover.ts';
import { passageOf } from '../handover/passage.ts';
import type { Setup } from '../handover/setup.ts';
import type { Snapshot } from '../handover/snapshot.ts';
import type { App, Source } from '../handover/view.ts';
import { outputKeysOf, viewOf } from '../handover/view.ts';
import type { Clients } from '../migration/target-cluster.ts';
import { isSettled } from '../transform/generation.ts';
import { DryRun } from './dry-run.ts';
import { acceptedDefaults, droppedFields } from './fields.ts';
import type { RollbackProbe } from './rollback-probe.ts';
import type { Survey } from './survey.ts';
import { oldReferences } from './survey.ts';
import type { AppPlan, Note, ObjectPlan } from './types.ts';
import { writersOf } from './writers.ts';

export type Planner = { clients: Clients; setup: Setup; survey: Survey; probe: RollbackProbe };

function snapshotOf({ setup, survey }: Planner, app: string, sources: KubeObject[]): Snapshot {
  const byKey = (objects: KubeObject[]): Map<string, KubeObject> =>
    new Map(objects.map((each) => [objectKey(each), each]));
  const needed =
    survey.strangers.size === 0 ? [] : sources.flatMap((source) => setup.rules.outputKeys(source));
  const children = sources.flatMap(({ metadata }) => survey.children.get(metadata.uid ?? ''));
  return {
    setup,
    app,
    mode: 'run',
    record: undefined,
    sources: byKey(sources),
    targets: byKey(needed.flatMap((key) => survey.strangers.get(key) ?? [])),
    children: new Map(children.map((child) => [child.metadata.uid ?? '', child])),
    unsourced: [],
    fresh: true,
    startedAt: 0,
    now: 0,
    nextHandoverId: '',
    namespaceTerminating: false,
    fenceLive: false,
    childrenUnknown: undefined,
    conversions: new Map(),
    attempts: new Map(),
  };
}

function describe(
  { survey }: Planner,
  app: App,
  source: Source,
  children: ReadonlySet<KubeObject>,
): ObjectPlan {
  const renames = app.setup.spec.rename?.finalizers;
  const others = (name: string): string | undefined => getOwn(renames, '*')?.replace(/^\*$/, () => name);
  return {
    source: source.key,
    targets: outputKeysOf(source),
    writtenBy: writersOf(source.stored),
    finalizers: (source.own.metadata.finalizers ?? []).map((from) => ({
      from,
      to: getOwn(renames, from) ?? others(from),
    })),
    children: survey.children
      .get(source.uid)
      .filter((child) => children.has(child))
      .map((child) => {
        const heir = app.setup.remote ? undefined : assignChild(app, source, child);
        return { child: objectKey(child), to: typeof heir === 'string' ? heir : undefined };
      }),
  };
}

function notesOn({ probe, setup }: Planner, app: App, { key, kind, stored, own, forward }: Source): Note[] {
  const unsettled = kind.resource.hasStatus && !isSettled(stored);
  const message = 'the old operator has not caught up with this object, and a cutover waits for that';
  return [
    ...(unsettled
      ? [{ object: key, path: 'status.observedGeneration', reason: 'NotSettled', message } as const]
      : []),
    ...(forward.findings.length === 0 ? droppedFields(own, forward.outputs) : []),
    ...forward.outputs.flatMap((output) => {
      const copy = app.marked.get(objectKey(output.object));
      const schema = setup.kindOf('Target', groupKind(output.object))?.resource.schema as Schema | undefined;
      return [
        ...(setup.isSourceKind(output.object) ? [] : oldReferences(setup, output.object)).map(
          ({ note }) => note,
        ),
        ...(copy
          ? [...acceptedDefaults(output, copy.own), ...probe.notes(own, output, forward.outputs, schema)]
          : []),
      ];
    }),
  ];
}

function staysBehind(child: KubeObject): Note {
  const message =
    'a child cannot cross clusters, so it stays with its source; complete asks whether to orphan or delete it';
  return { object: objectKey(child), reason: 'StaysBehind', message };
}

async function forecast(planner: Planner, snapshot: Snapshot): Promise<{ app: App; findings: Finding[] }> {
  if (snapshot.sources.size > MAX_SOURCES_PER_APP) {
    const app = viewOf(snapshot);
    return { app, findings: [tooLarge(app)] };
  }
  const { app, findings } = await new DryRun(planner.clients, planner.survey, snapshot).run();
  return { app, findings: [...findings, ...terminating(passageOf(app, 'Cutover', false))] };
}

export async function planApp(planner: Planner, name: string, sources: KubeObject[]): Promise<AppPlan> {
  if (sources.some((source) => readMark(source)?.migration === planner.setup.uid)) {
    return { app: name, result: 'CutOver', objects: [], findings: [], notes: [] };
  }
  const { app, findings } = await forecast(planner, snapshotOf(planner, name, sources));
  const children = new Set(childrenOf(app));
  return {
    app: name,
    result: findings.length > 0 ? 'Blocked' : 'Ready',
    objects: app.live.map((source) => describe(planner, app, source, children)),
    findings,
    notes: [
      ...app.live.flatMap((source) => notesOn(planner, app, source)),
      ...(app.setup.remote ? [...children].map(staysBehind) : []),
    ],
  };
}
