import type { Finding } from '../api/finding.ts';
import { showValue } from '../api/finding.ts';
import type { Mark, MarkState } from '../api/marks.ts';
import { readMark, withoutMarks } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { groupKind, LAST_APPLIED, objectKey } from '../api/object.ts';
import type { Side } from '../api/app-migration.ts';
import { digest } from '../data/json.ts';
import { formatPath } from '../data/path.ts';
import { differences } from '../parity/compare.ts';
import { contentOf, documentOf } from '../transform/content.ts';
import type { Forward, Output } from '../transform/types.ts';
import type { Kind } from './setup.ts';
import type { Snapshot } from './snapshot.ts';

export type Member = {
  key: string;
  uid: string;
  kind: Kind;
  stored: KubeObject;
  /** `stored` as its user knows it. */
  own: KubeObject;
  /** This Migration's mark. */
  mark: Mark | undefined;
};
export type Source = Member & { forward: Forward };
export type Target = Member & { mark: Mark };

/** A target that the rules call for. */
export type Expected = {
  key: string;
  kind: Kind;
  output: Output;
  /** Digest of what the target is made from. */
  sent: string;
  /** More than one where equal outputs merge. */
  sources: [Source, ...Source[]];
  clashes: Finding[];
  target: Target | undefined;
  /** The name is held by an object that is not this app's. */
  taken: boolean;
};

/** A snapshot with the rules applied. */
export type App = Snapshot & {
  /** Sources that are the truth, and those kept for rollback. */
  live: Source[];
  kept: Source[];
  marked: Map<string, Target>;
  expected: Map<string, Expected>;
  byUid: Map<string, Source | Target>;
};

export function inState(member: Member | undefined, ...states: MarkState[]): boolean {
  return member?.mark !== undefined && states.includes(member.mark.state);
}

export function isInFlight(member: Member): boolean {
  return inState(member, 'draining', 'outgoing');
}

export function isKept(source: Member): boolean {
  return source.mark !== undefined && !isInFlight(source);
}

export function isLiveTarget(target: Member | undefined): boolean {
  return inState(target, 'active', 'draining', 'outgoing');
}

export function isSource(member: Source | Target): member is Source {
  return member.kind.side === 'Source';
}

export function outputKeysOf(source: Source): string[] {
  return [...new Set(source.forward.outputs.map(({ object }) => objectKey(object)))];
}

/** The first of a source's targets, which takes its finalizers and its dependents. */
export function mainTargetOf(app: App, source: Source): Target | undefined {
  const key = source.mark?.targets?.[0] ?? outputKeysOf(source)[0];
  return key === undefined ? undefined : app.marked.get(key);
}

// A pass decides many times, and each time most objects are the very same ones.
type Memo<T> = WeakMap<KubeObject, { setup: Snapshot['setup']; value: T }>;
const members: Memo<Member> = new WeakMap();
const sources: Memo<Source> = new WeakMap();
const digests = new WeakMap<Output, string>();

function memberOf({ setup }: Snapshot, side: Side, stored: KubeObject): Member | undefined {
  const known = members.get(stored);
  if (known?.setup === setup) return known.value;
  const kind = setup.kindOf(side, groupKind(stored));
  if (kind === undefined) return undefined;
  const found = readMark(stored);
  const mark = found?.migration === setup.uid ? found : undefined;
  const value = {
    key: objectKey(stored),
    uid: stored.metadata.uid ?? '',
    kind,
    stored,
    own: withoutMarks(stored, found),
    mark,
  };
  members.set(stored, { setup, value });
  return value;
}

function transform(snapshot: Snapshot, member: Member): Forward {
  const { rules, grouping } = snapshot.setup;
  const nothing = { outputs: [], finalizers: [], pending: [] };
  if (member.mark === undefined && readMark(member.stored) !== undefined) {
    const message = 'it carries the marks of another Migration';
    const fix = 'if that Migration is gone, remove the shadowshift.dev/ labels and annotations';
    return {
      ...nothing,
      complete: false,
      findings: [{ object: member.key, reason: 'NameTaken', message, fix }],
    };
  }
  if (!rules.covers(member.own)) return { ...nothing, complete: true, findings: [] };
  const forward = rules.forward(member.own, snapshot.conversions);
  const isRoot = !member.own.metadata.ownerReferences?.some((owner) => snapshot.setup.isSourceKind(owner));
  const ungrouped = isRoot && member.mark === undefined ? grouping(member.own).finding : undefined;
  const failedCalls = forward.pending.flatMap(({ id }) => snapshot.attempts.get(id) ?? []);
  return { ...forward, findings: [...forward.findings, ...failedCalls, ...(ungrouped ? [ungrouped] : [])] };
}

function sourceOf(snapshot: Snapshot, stored: KubeObject): Source | undefined {
  const known = sources.get(stored);
  if (known?.setup === snapshot.setup) return known.value;
  const member = memberOf(snapshot, 'Source', stored);
  if (member === undefined) return undefined;
  const value = { ...member, forward: transform(snapshot, member) };
  if (value.forward.pending.length === 0) sources.set(stored, { setup: snapshot.setup, value });
  return value;
}

function digestOf(output: Output): string {
  const { object } = output;
  const value =
    digests.get(output) ?? digest([contentOf(object), object.metadata.annotations?.[LAST_APPLIED] ?? null]);
  digests.set(output, value);
  return value;
}

function clashesOf(first: Expected, source: Source, output: Output): Finding[] {
  return differences(documentOf(first.output.object), documentOf(output.object)).map(
    ({ path, expected, actual }) => ({
      object: first.key,
      path: formatPath(path),
      reason: 'NameClash',
      message: `${first.sources[0].key} and ${source.key} both give this target, with different values`,
      expected: showValue(expected),
      actual: showValue(actual),
      fix: `give ${output.route.field} a name that tells them apart, or make the two agree`,
    }),
  );
}

export function viewOf(snapshot: Snapshot): App {
  const app: App = {
    ...snapshot,
    live: [],
    kept: [],
    marked: new Map(),
    expected: new Map(),
    byUid: new Map(),
  };
  for (const stored of snapshot.targets.values()) {
    const member = memberOf(snapshot, 'Target', stored);
    if (member?.mark?.app !== snapshot.app) continue;
    app.marked.set(member.key, member as Target);
    app.byUid.set(member.uid, member as Target);
  }
  // In key order, so that the first source of a merged target is always the same one.
  for (const key of [...snapshot.sources.keys()].sort()) {
    const stored = snapshot.sources.get(key);
    const source = stored && sourceOf(snapshot, stored);
    if (source === undefined) continue;
    (isKept(source) ? app.kept : app.live).push(source);
    app.byUid.set(source.uid, source);
    for (const output of source.forward.outputs) addOutput(app, source, output);
  }
  return app;
}

function addOutput(app: App, source: Source, output: Output): void {
  const key = objectKey(output.object);
  const first = app.expected.get(key);
  if (first !== undefined) {
    first.clashes.push(...clashesOf(first, source, output));
    if (!first.sources.includes(source)) first.sources.push(source);
    return;
  }
  const kind = app.setup.kindOf('Target', groupKind(output.object));
  // Only while a Migration whose CRD is gone is being deleted.
  if (kind === undefined) return;
  const target = app.marked.get(key);
  const taken = target === undefined && app.targets.has(key);
  app.expected.set(key, {
    key,
    kind,
    output,
    sent: digestOf(output),
    sources: [source],
    clashes: [],
    target,
    taken,
  });
}
