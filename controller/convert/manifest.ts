import { describeFinding } from '../api/finding.ts';
import type { KubeObject, ObjectMeta } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import { clone, isObject } from '../data/json.ts';
import { summarize } from '../data/text.ts';
import type { Forward, Route, Rules } from '../transform/types.ts';

export type Converter = {
  rules: Rules;
  /** `rules.forward`, with any webhook calls made. */
  forward(source: KubeObject): Promise<Forward>;
  /** What expressions see as the namespace of a manifest that names none. */
  namespace?: string;
  note(message: string): void;
};

export type Converted = { object: KubeObject; route: Route };

function isStringMap(value: unknown): boolean {
  return isObject(value) && Object.values(value).every((item) => typeof item === 'string');
}

/** The manifest as the API server would hold it. */
function asSource(manifest: JsonObject, place: string, namespace: string | undefined): KubeObject {
  const given = isObject(manifest['metadata']) ? manifest['metadata'] : {};
  const metadata = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  metadata['name'] ??= metadata['generateName'];
  metadata['namespace'] ??= namespace;
  const { name, labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  const problem = [
    typeof name !== 'string' && 'name must be a string',
    typeof (metadata['namespace'] ?? '') !== 'string' && 'namespace must be a string',
    !isStringMap(labels) && 'labels must hold strings; quote their values',
    !isStringMap(annotations) && 'annotations must hold strings; quote their values',
    !(Array.isArray(finalizers) && finalizers.every((item) => typeof item === 'string')) &&
      'finalizers must be a list of strings',
    !(Array.isArray(ownerReferences) && ownerReferences.every(isObject)) && 'ownerReferences must be a list',
  ].find(Boolean);
  if (problem) throw new UserError(`${place}: metadata.${problem}`);
  return clone({ ...manifest, metadata }) as KubeObject;
}

/** What one manifest becomes. Fields that only a server sets, such as the UID, are left out. */
export async function convertManifest(
  manifest: JsonObject,
  place: string,
  converter: Converter,
): Promise<Converted[]> {
  const source = asSource(manifest, place, converter.namespace);
  const written = manifest['metadata'] as Partial<ObjectMeta>;
  const { outputs, finalizers, findings } = await converter.forward(source);
  if (findings.length > 0) {
    const lacksNamespace = !source.metadata.namespace && findings.some((f) => /namespace/.test(f.message));
    const hint = lacksNamespace ? '; the manifest names no namespace, so give --namespace' : '';
    throw new UserError(`${place}: ${summarize(findings.map(describeFinding))}${hint}`);
  }
  const owners = source.metadata.ownerReferences ?? [];
  const staying = owners.filter((owner) => !converter.rules.covers(owner));
  if (staying.length < owners.length) {
    converter.note(`${place}: left out an ownerReference to a migrating object, whose copy has another UID`);
  }
  return outputs.map(({ object, route }, index) => {
    const metadata: JsonObject = { ...object.metadata };
    if (!written.namespace && metadata['namespace'] === converter.namespace) delete metadata['namespace'];
    if (!written.name) [metadata['generateName'], metadata['name']] = [metadata['name'], undefined];
    if (index === 0 && finalizers.length > 0) metadata['finalizers'] = finalizers;
    if (staying.length > 0) metadata['ownerReferences'] = staying;
    return { route, object: clone({ ...object, metadata }) as KubeObject };
  });
}
