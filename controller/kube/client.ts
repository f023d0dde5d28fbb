import type { KubeObject, ObjectName, Resource } from '../api/object.ts';
import { FIELD_MANAGER, qualifiedName } from '../api/object.ts';
import type { WholeResource } from '../api/schema-fields.ts';
import { cutOffDeepValues, hasCutOffValue, TOO_DEEP } from '../data/depth.ts';
import type { Json } from '../data/json.ts';
import { isObject, parseJson, stringifyJson } from '../data/json.ts';
import { unlessNotFound, type Status } from './errors.ts';
import { ApiError, hasCode, TransportError } from './errors.ts';
import type { Method } from './exchange.ts';
import { splitLines } from './lines.ts';
import type { Query } from './paths.ts';
import { collectionPath, objectPath, withQuery } from './paths.ts';
import type { Urgency } from './throttle.ts';
import type { Call, Transport } from './transport.ts';

export type Options = {
  /** Goes ahead of other traffic in the rate limiter. */
  urgent?: Urgency;
  signal?: AbortSignal;
};
export type WriteOptions = Options & {
  dryRun?: boolean;
  validation?: 'Strict' | 'Ignore';
  subresource?: string;
  fieldManager?: string;
};
export type ListOptions = Options & {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  /** A fixed number of objects a page. By default it follows the objects' size. */
  pageSize?: number;
};
export type Page<T> = { items: T[]; resourceVersion: string };
export type WatchEvent = { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: KubeObject };
export type WatchOptions = ListOptions & {
  resourceVersion: string;
  onOpen?: () => void;
  onEvent: (event: WatchEvent) => void;
};
type RawRequest = { method: Method; path: string; query?: Query; body?: Json };
type RawPage<T> = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };

export const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
/** Objects may be 1.5 MiB each, so the first page is small and later ones aim at a size in bytes. */
const PAGE = { first: 100, most: 500, bytes: 8 << 20 };
const MAX_LIST_ATTEMPTS = 5;

/** Every object that is read passes here. Lists of built-in kinds leave the type out, and metadata-only replies name another. */
function typed<T extends KubeObject>(resource: Resource, object: T): T {
  object.apiVersion = resource.apiVersion;
  object.kind = resource.kind;
  cutOffDeepValues(object);
  return object;
}

function relabelled(value: Json, from: string, to: string): Json {
  return from !== to && isObject(value) && value['apiVersion'] === from
    ? { ...value, apiVersion: to }
    : value;
}

/** An object that was cut off when it was read must not be written. It is refused as the server would refuse it. */
function bodyText(body: Json): string {
  const text = stringifyJson(body);
  if (!hasCutOffValue(text)) return text;
  throw new ApiError({ code: 413, message: `the object is ${TOO_DEEP}, so shadowshift cannot write it` });
}

/** The Kubernetes API for any kind, with int64 values intact. Get one from `connect`. */
export class KubeClient {
  readonly server: string;
  readonly #transport: Transport;
  readonly #urgency: Urgency | undefined;

  constructor(transport: Transport, urgency?: Urgency) {
    this.#urgency = urgency;
    this.#transport = transport;
    this.server = transport.server;
  }

  /** The same connections and rate limit, with every request ahead of all that wait. */
  foremost(): KubeClient {
    return new KubeClient(this.#transport, 'foremost');
  }

  /** Aborts when the client is closed. */
  get closed(): AbortSignal {
    return this.#transport.closed;
  }

  async request(request: Options & RawRequest & { contentType?: string; accept?: string }): Promise<Json> {
    const { method, path, query, body } = request;
    const text = await this.#transport.send({
      ...request,
      path: withQuery(path, query),
      body: body === undefined ? undefined : bodyText(body),
      verb: method.toLowerCase(),
      resource: '',
      urgent: this.#urgency ?? request.urgent,
    });
    return text === '' ? null : this.#parse(text);
  }

  /** For what is not JSON, such as /metrics. */
  readText(path: string): Promise<string> {
    return this.#transport.send({ method: 'GET', path, accept: 'text/plain', verb: 'get', resource: '' });
  }

  /** Undefined means that this object is absent. A kind that is not served throws. */
  async get<T extends KubeObject = KubeObject>(
    resource: Resource,
    name: ObjectName,
    options: Options & { metadataOnly?: boolean } = {},
  ): Promise<T | undefined> {
    const path = objectPath(resource, name);
    const accept = options.metadataOnly ? METADATA : undefined;
    try {
      const text = await this.#send(resource, options, { method: 'GET', verb: 'get', path, accept });
      return typed(resource, this.#parse(text) as T);
    } catch (error) {
      if (hasCode(error, 404) && error.objectName) return undefined;
      throw error;
    }
  }

  /** One consistent snapshot. If it expires between pages, the list starts again. */
  async list<T extends KubeObject = KubeObject>(resource: Resource, options?: ListOptions): Promise<Page<T>> {
    for (let attempt = 1; ; attempt++) {
      const all: Page<T> = { items: [], resourceVersion: '' };
      try {
        for await (const page of this.pages<T>(resource, options)) {
          for (const item of page.items) all.items.push(item);
          all.resourceVersion = page.resourceVersion;
        }
        return all;
      } catch (error) {
        if (!hasCode(error, 410) || attempt === MAX_LIST_ATTEMPTS) throw error;
      }
    }
  }

  /** Throws a 410 if the snapshot expires between pages. */
  async *pages<T extends KubeObject = KubeObject>(
    resource: Resource,
    options: ListOptions = {},
  ): AsyncIterable<Page<T>> {
    const { namespace, labelSelector, fieldSelector, metadataOnly, pageSize } = options;
    const accept = metadataOnly ? METADATA_LIST : undefined;
    let limit = pageSize ?? (metadataOnly ? PAGE.most : PAGE.first);
    let token: string | undefined;
    do {
      const query = { limit, labelSelector, fieldSelector, continue: token };
      const path = withQuery(collectionPath(resource, namespace), query);
      // Scans of every kind are metadata-only, and would report the deprecation of kinds that nobody uses.
      const call = { method: 'GET', verb: 'list', path, accept, ignoreWarnings: metadataOnly } as const;
      const text = await this.#send(resource, options, call);
      const page = this.#parse(text) as RawPage<T>;
      const items = (page.items ?? []).map((item) => typed(resource, item));
      token = page.metadata.continue;
      const fitting = Math.ceil((PAGE.bytes * items.length) / text.length);
      limit = pageSize ?? Math.min(PAGE.most, fitting || limit);
      yield { items, resourceVersion: page.metadata.resourceVersion };
    } while (token);
  }

  /** One watch request, until the server ends it. An `Informer` keeps one going. */
  async watch(resource: Resource, options: WatchOptions): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion } = options;
    // Spread out, so that watches that began together do not all end together.
    const timeoutSeconds = 300 + Math.floor(Math.random() * 300);
    const query = { labelSelector, fieldSelector, resourceVersion, timeoutSeconds };
    let failure: unknown;
    const onData = splitLines((line) => {
      try {
        const event = this.#parse(line) as WatchEvent | { type: 'ERROR'; object: Status };
        if (event.type === 'ERROR') throw new ApiError(event.object);
        typed(resource, event.object);
        options.onEvent(event);
      } catch (error) {
        throw (failure = error);
      }
    });
    await this.#send(resource, options, {
      method: 'GET',
      verb: 'watch',
      path: withQuery(collectionPath(resource, namespace), {
        watch: true,
        allowWatchBookmarks: true,
        ...query,
      }),
      accept: options.metadataOnly ? METADATA : undefined,
      ignoreWarnings: true,
      stream: { onOpen: () => options.onOpen?.(), onData },
    }).catch((error: unknown) => Promise.reject(failure ?? error));
  }

  async create<T extends KubeObject = KubeObject>(
    resource: Resource,
    object: KubeObject,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = options.subresource
      ? objectPath(resource, object.metadata, options.subresource)
      : collectionPath(resource, object.metadata.namespace);
    return this.#write<T>(resource, options, { method: 'POST', verb: 'create', path }, object);
  }

  async update<T extends KubeObject = KubeObject>(
    resource: Resource,
    object: KubeObject,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = objectPath(resource, object.metadata, options.subresource);
    return this.#write<T>(resource, options, { method: 'PUT', verb: 'update', path }, object);
  }

  /** An array is a JSON patch, and an object a merge patch. */
  async patch<T extends KubeObject = KubeObject>(
    resource: Resource,
    name: ObjectName,
    body: Json,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = objectPath(resource, name, options.subresource);
    const contentType = `application/${Array.isArray(body) ? 'json' : 'merge'}-patch+json`;
    return this.#write<T>(resource, options, { method: 'PATCH', verb: 'patch', path, contentType }, body);
  }

  /** Server-side apply, taking over any field that another manager holds. */
  async apply<T extends KubeObject = KubeObject>(
    resource: Resource,
    object: KubeObject,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = objectPath(resource, object.metadata, options.subresource);
    const call = {
      method: 'PATCH',
      verb: 'patch',
      path,
      contentType: 'application/apply-patch+yaml',
    } as const;
    return this.#write<T>(resource, options, call, object, true);
  }

  /** The `uid` and `resourceVersion` in `name` become preconditions. What is already gone counts as deleted. */
  async delete(
    resource: Resource,
    name: ObjectName & { uid?: string; resourceVersion?: string },
    options: WriteOptions &
      Pick<Call, 'lastCheck'> & { propagation?: 'Background' | 'Foreground' | 'Orphan' } = {},
  ): Promise<void> {
    const body = stringifyJson({
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      preconditions: { uid: name.uid, resourceVersion: name.resourceVersion },
      propagationPolicy: options.propagation,
      dryRun: options.dryRun ? ['All'] : undefined,
    });
    const [path, { lastCheck }] = [objectPath(resource, name), options];
    const call = { method: 'DELETE', verb: 'delete', path, body, lastCheck } as const;
    await this.#send(resource, options, call).catch(unlessNotFound);
  }

  /** Aborts everything in flight. Later calls throw. */
  close(): Promise<void> {
    return this.#transport.close();
  }

  async #write<T>(
    resource: WholeResource,
    options: WriteOptions,
    call: Omit<Call, 'resource'>,
    body: Json,
    force?: true,
  ): Promise<T> {
    const path = withQuery(call.path, {
      fieldManager: options.fieldManager ?? FIELD_MANAGER,
      fieldValidation: options.validation,
      dryRun: options.dryRun ? 'All' : undefined,
      force,
    });
    const { apiVersion, storedAs = resource } = resource;
    const sent = bodyText(relabelled(body, apiVersion, storedAs.apiVersion));
    const stored = this.#parse(await this.#send(resource, options, { ...call, path, body: sent }));
    cutOffDeepValues(stored);
    return relabelled(stored, storedAs.apiVersion, apiVersion) as T;
  }

  #send(resource: Resource, { urgent, signal }: Options, call: Omit<Call, 'resource'>): Promise<string> {
    return this.#transport.send({
      ...call,
      resource: qualifiedName(resource),
      urgent: this.#urgency ?? urgent,
      signal,
    });
  }

  #parse(text: string): Json {
    try {
      return parseJson(text);
    } catch {
      throw new TransportError(`${this.server} did not answer in JSON: is it a Kubernetes API server?`);
    }
  }
}
