import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import type { KubeObject, Resource } from '../api/object.ts';
import { qualifiedName } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import { MultiMap } from '../data/multimap.ts';
import { parseManifests } from '../data/yaml.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { inParallel } from '../kube/parallel.ts';
import { CONFIG_MAPS, SECRETS } from '../kube/resources.ts';
import type { HelmObject, HelmRevision } from './helm.ts';
import { RELEASE_SELECTOR } from './helm.ts';

/** What could not be read: a release by its name, or with no name a whole list of them. */
export type HelmGap = { release?: string; message: string };

export type HelmQuery = {
  /** Only manifests that mention one of these API groups are parsed. */
  groups: readonly string[];
  /** Default: every release. */
  names?: ReadonlySet<string>;
  /** Where to look if the user may not look everywhere. */
  namespaces?: readonly string[];
};

const MAX_RELEASE_MIB = 64;
const GZIP_MAGIC = 0x1f8b;

const storedRelease = z.object({
  namespace: z.string(),
  manifest: z.string().nullish(),
  hooks: z.array(z.object({ manifest: z.string().nullish() })).nullish(),
});
const manifestHead = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z
    .object({
      name: z.coerce.string().optional(),
      namespace: z.coerce.string().nullish(),
      annotations: z.looseObject({}).nullish(),
    })
    .nullish(),
});

function unpack(encoded: string): z.output<typeof storedRelease> {
  const bytes = Buffer.from(encoded, 'base64');
  const isPacked = bytes.length > 1 && bytes.readUInt16BE() === GZIP_MAGIC;
  try {
    const json = isPacked ? gunzipSync(bytes, { maxOutputLength: MAX_RELEASE_MIB << 20 }) : bytes;
    return storedRelease.parse(JSON.parse(json.toString()));
  } catch (error) {
    // The parser's own message would quote the Secret.
    const isTooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    throw new Error(isTooLarge ? `it unpacks to over ${MAX_RELEASE_MIB} MiB` : 'it is not a Helm release');
  }
}

/** `encoded` is Helm's own encoding: base64 of gzipped JSON. Throws if it cannot be read. */
export function decodeRelease(
  encoded: string,
  groups: readonly string[],
): Pick<HelmRevision, 'namespace' | 'objects'> {
  const { namespace, manifest, hooks } = unpack(encoded);
  const objects = [manifest, ...(hooks ?? []).map((hook) => hook.manifest)]
    .flatMap((text) => text?.split(/^---(?=\s|$)/m) ?? [])
    .filter((document) => groups.some((group) => document.includes(group)))
    .flatMap((document) => parseManifests(document, 'its manifest'))
    .flatMap((object): HelmObject[] => {
      const head = manifestHead.safeParse(object).data;
      if (head === undefined) return [];
      const { apiVersion, kind, metadata } = head;
      const place = { name: metadata?.name ?? '', namespace: metadata?.namespace || namespace };
      const kept = metadata?.annotations?.['helm.sh/resource-policy'] === 'keep';
      return [{ apiVersion, kind, metadata: place, kept, manifest: object }];
    });
  return { namespace, objects };
}

const labelOf = ({ metadata }: KubeObject, key: string): string => metadata.labels?.[key] ?? '';
const revisionOf = (record: KubeObject): number => Number(labelOf(record, 'version'));

/** Helm reads the latest and the deployed revision of a release to upgrade it. */
export function currentRevisions(records: readonly KubeObject[]): KubeObject[] {
  const histories = new MultiMap<string, KubeObject>();
  for (const record of records) {
    histories.add(`${record.metadata.namespace}/${labelOf(record, 'name')}`, record);
  }
  return histories.keys().flatMap((release) => {
    const history = histories.get(release).sort((a, b) => revisionOf(b) - revisionOf(a));
    const [latest] = history;
    if (latest === undefined || labelOf(latest, 'status') === 'uninstalled') return [];
    return [...new Set([latest, history.find((each) => labelOf(each, 'status') === 'deployed') ?? latest])];
  });
}

/** Reads the whole of a revision whose metadata is `record`. */
export async function readRevision(
  client: KubeClient,
  resource: Resource,
  record: KubeObject,
  groups: readonly string[],
): Promise<HelmRevision> {
  const data = (await client.get(resource, record.metadata))?.['data'] as { release?: string } | undefined;
  if (data?.release === undefined) throw new Error('it is gone, or holds no release');
  const encoded = resource === SECRETS ? Buffer.from(data.release, 'base64').toString() : data.release;
  const [name, status] = [labelOf(record, 'name'), labelOf(record, 'status')];
  return { name, status, revision: revisionOf(record), ...decodeRelease(encoded, groups) };
}

async function listRecords(
  client: KubeClient,
  resource: Resource,
  { namespaces }: HelmQuery,
  gaps: HelmGap[],
): Promise<KubeObject[]> {
  const list = async (namespace?: string): Promise<KubeObject[]> => {
    try {
      const options = { namespace, labelSelector: `${RELEASE_SELECTOR},name`, metadataOnly: true };
      return (await client.list(resource, options)).items;
    } catch (error) {
      if (hasCode(error, 403) && namespace === undefined && namespaces !== undefined)
        return (await Promise.all(namespaces.map((each) => list(each)))).flat();
      gaps.push({ message: `cannot list Helm's ${qualifiedName(resource)}: ${messageOf(error)}` });
      return [];
    }
  };
  return list();
}

/** The current revisions of the releases that Helm 3 and 4 keep in Secrets or ConfigMaps. */
export async function readHelmReleases(
  client: KubeClient,
  query: HelmQuery,
): Promise<{ revisions: HelmRevision[]; gaps: HelmGap[] }> {
  const revisions: HelmRevision[] = [];
  const gaps: HelmGap[] = [];
  for (const resource of [SECRETS, CONFIG_MAPS]) {
    const read = async (record: KubeObject): Promise<void> => {
      const name = labelOf(record, 'name');
      try {
        revisions.push(await readRevision(client, resource, record, query.groups));
      } catch (error) {
        const place = `${resource.kind} ${record.metadata.namespace}/${record.metadata.name}`;
        gaps.push({ release: name, message: `cannot read Helm's ${place}: ${messageOf(error)}` });
      }
    };
    const records = await listRecords(client, resource, query, gaps);
    const wanted = records.filter((record) => query.names?.has(labelOf(record, 'name')) ?? true);
    await inParallel(currentRevisions(wanted), read, 4);
  }
  const order = (each: HelmRevision): string => `${each.namespace} ${each.name} ${each.revision}`;
  return { revisions: revisions.sort((a, b) => (order(a) < order(b) ? -1 : 1)), gaps };
}

export function describeRevision({ namespace, name, revision }: HelmRevision): string {
  return `Helm release ${namespace}/${name} (revision ${revision})`;
}
