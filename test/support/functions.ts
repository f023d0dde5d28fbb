import { once } from 'node:events';
import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { API_VERSION, type KubeObject } from '../../controller/api/object.ts';

export type Call = { verb: string; id: string; managed: KubeObject; authorization?: string };
export type Tls = { key: string; cert: string };

/** An HTTP server on loopback. The caller closes it. */
export async function serve(listener: RequestListener, tls?: Tls) {
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

/** The outside world that functions share: databases by NAMESPACE/NAME, each with a password told only once. */
export class FakeCloud {
  readonly databases = new Map<string, { size: unknown; password: string }>();
  /** Every create, update and delete, as "VERB NAMESPACE/NAME". */
  readonly changes: string[] = [];

  answer(verb: string, id: string, size: unknown): object {
    const database = this.databases.get(id);
    if (verb === 'observe') {
      if (!database) return { externalObservation: {} };
      const resourceUpToDate = database.size === size || undefined;
      return {
        externalObservation: {
          resourceExists: true,
          resourceUpToDate,
          connectionDetails: { host: btoa(id) },
        },
      };
    }
    this.changes.push(`${verb} ${id}`);
    if (verb === 'create') {
      const password = `password-${this.changes.length}`;
      this.databases.set(id, { size, password });
      return { externalCreation: { connectionDetails: { password: btoa(password) } } };
    }
    if (verb === 'delete') this.databases.delete(id);
    else database!.size = size;
    return {};
  }

  changesOf(id: string): string[] {
    return this.changes.filter((change) => change.endsWith(` ${id}`)).map((change) => change.split(' ')[0]!);
  }

  /** A function over this cloud, which reads the size from `spec[sizeField]`. */
  async startFunction(sizeField = 'size', tls?: Tls) {
    const server = await serve(async (request, response) => {
      const body = (await json(request).catch(() => undefined)) as { managed: KubeObject } | undefined;
      if (!body) return;
      const { namespace = '', name } = body.managed.metadata;
      const { authorization } = request.headers;
      const call = {
        verb: request.url!.slice(1),
        id: `${namespace}/${name}`,
        managed: body.managed,
        authorization,
      };
      fn.calls.push(call);
      if (await fn.intercept?.(call, response)) return;
      const size = (body.managed['spec'] as Record<string, unknown>)[sizeField];
      response.end(JSON.stringify(this.answer(call.verb, call.id, size)));
    }, tls);
    const fn = {
      ...server,
      calls: [] as Call[],
      /** Returns something truthy to take the call over. */
      intercept: undefined as ((call: Call, response: ServerResponse) => unknown) | undefined,
    };
    return fn;
  }
}

export type FakeFunction = Awaited<ReturnType<FakeCloud['startFunction']>>;

/** A `Database` kind that keeps any spec and status, unless `version` says otherwise. */
export function databaseCrd(apiVersion: string, { scope = 'Namespaced', version = {} } = {}) {
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `databases.${group}` },
    spec: {
      group,
      scope,
      names: { kind: 'Database', plural: 'databases' },
      versions: [{ name, served: true, storage: true, subresources: { status: {} }, schema, ...version }],
    },
  };
}

export function database(apiVersion: string, namespace: string | undefined, name: string, spec: object) {
  return { apiVersion, kind: 'Database', metadata: { namespace, name }, spec };
}

export function registration(apiVersion: string, endpoint: string, spec: object = {}) {
  return {
    apiVersion: API_VERSION,
    kind: 'Registration',
    metadata: { name: apiVersion.replace('/', '.') },
    spec: { typeRef: { apiVersion, kind: 'Database' }, endpoint, pollSeconds: 1, ...spec },
  };
}
