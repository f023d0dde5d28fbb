import type { Finding } from '../../api/finding.ts';
import { showValue } from '../../api/finding.ts';
import type { Mark } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Side } from '../../api/app-migration.ts';
import type { Json, JsonObject } from '../../data/json.ts';
import { clone, equal, isObject } from '../../data/json.ts';
import type { FieldPath } from '../../data/path.ts';
import { formatPath, valueAt } from '../../data/path.ts';
import { differences } from '../../parity/compare.ts';
import type { Tolerance } from '../../parity/fingerprint.ts';
import { fingerprint, leafDigest, matches } from '../../parity/fingerprint.ts';
import { mergeEdits } from '../../parity/merge.ts';
import { contentOf } from '../../transform/content.ts';
import type { Expected, Target } from './member.ts';
import type { Kind, Setup } from './setup.ts';
import type { Snapshot } from './snapshot.ts';

const MAX_RECORDED_DEFAULTS = 100;

function schemaDefault(schema: Json | undefined, path: FieldPath): Json | undefined {
  let node = schema;
  for (const key of path) {
    const next = typeof key === 'number' ? ['items'] : ['properties', key];
    node = valueAt(node, next) ?? valueAt(node, ['additionalProperties']);
  }
  return valueAt(node, ['default']);
}

/** Whether a field that the source lacks was put there by the server, and not by a user or an operator. */
export function isDefaultOf({
  kind,
  mark,
}: {
  kind: Pick<Kind, 'resource'>;
  mark: Partial<Mark>;
}): Tolerance {
  return (path, value) =>
    equal(schemaDefault(kind.resource.schema, path), value) ||
    (mark.defaults ?? []).some(([at, digest]) => equal(at, [...path]) && digest === leafDigest(value));
}

/** What an active target remembers of the content that it was synced to. */
export function baseOf(setup: Setup, expected: Expected): Partial<Mark> {
  return {
    sent: expected.sent,
    rules: setup.rules.hash,
    schema: expected.kind.schemaHash,
    base: fingerprint(contentOf(expected.output.object)),
  };
}

/** What admission has added to a target that nobody has edited. The schema's defaults need no record. */
export function defaultsOf(target: Target, { output }: Expected): Mark['defaults'] {
  const defaults = differences(contentOf(output.object), contentOf(target.unmarked))
    .filter(({ path, actual }) => !equal(schemaDefault(target.kind.resource.schema, path), actual))
    .slice(0, MAX_RECORDED_DEFAULTS)
    .map(({ path, actual }): [(string | number)[], string] => [[...path], leafDigest(actual)]);
  return defaults.length > 0 ? defaults : undefined;
}

/** As `baseOf`, at the moment of activation, when all that the target has beyond its source is a default. */
export function firstBaseOf(
  { appMigration, setup }: Snapshot,
  target: Target,
  expected: Expected | undefined,
): Partial<Mark> {
  const content = contentOf(target.unmarked);
  if (expected === undefined || expected.sent !== target.mark.sent) {
    // The source or the rules have changed since the commit. Forwarding takes it from here.
    const sameRules = appMigration?.status?.handover?.migrationGeneration === setup.generation;
    return { base: fingerprint(content), rules: sameRules ? setup.rules.hash : undefined };
  }
  return { ...baseOf(setup, expected), defaults: defaultsOf(target, expected) };
}

export function isEdited(target: Target, expected: Expected | undefined): boolean {
  const [content, isDefault] = [contentOf(target.unmarked), isDefaultOf(target)];
  if (expected === undefined || expected.sent !== target.mark.sent)
    return !matches(target.mark.base, content, isDefault);
  // The base is then the expected content itself, and comparing values is far cheaper than digests.
  return differences(contentOf(expected.output.object), content).some(
    ({ path, expected: value, actual }) => value !== undefined || !isDefault(path, actual),
  );
}

/** The target's content with the source's edits since the last sync, and where the two collide. */
export function mergedContent(
  expected: Expected,
  target: Target,
  winner: Side | undefined,
): { merged: JsonObject; conflicts: Finding[] } {
  if (expected.sent === target.mark.sent) return { merged: contentOf(target.unmarked), conflicts: [] };
  const options = { winner: winner ?? 'Target', isDefault: isDefaultOf(target) };
  const { merged, conflicts } = mergeEdits(
    target.mark.base,
    contentOf(expected.output.object),
    contentOf(target.unmarked),
    options,
  );
  const findings = conflicts.map((conflict): Finding => ({
    object: target.key,
    path: formatPath(conflict.path),
    reason: 'Conflict',
    message: `both it and ${expected.sources[0].key} were edited here; neither was overwritten`,
    expected: showValue(conflict.source),
    actual: showValue(conflict.target),
    fix: "make the two agree, or set the AppMigration's spec.resolve to Source or Target",
  }));
  return { merged, conflicts: winner === undefined ? findings : [] };
}

/** Removes what admission had added by the time of cutover, which is no edit to carry back. */
export function withoutDefaults(object: KubeObject, { mark }: Target): KubeObject {
  if (mark.defaults === undefined) return object;
  const copy = clone(object);
  for (const [path, digest] of mark.defaults) {
    const parent = valueAt(copy, path.slice(0, -1));
    if (isObject(parent) && leafDigest(valueAt(copy, path)) === digest) delete parent[String(path.at(-1))];
  }
  return copy;
}
