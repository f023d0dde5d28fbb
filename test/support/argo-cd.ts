import { chmodSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { KubeObject } from '../../controller/api/object.ts';
import type { JsonObject } from '../../controller/data/json.ts';
import { APPLICATIONS } from '../../controller/deployers/argo-cd.ts';
import type { Cluster } from './cluster.ts';
import { privateNetwork } from './private-network.ts';
import { run } from './process.ts';
import { pinnedProgram } from './programs.ts';
import { eventually } from './wait.ts';

const NAMESPACE = 'argocd';
const API_VERSION = 'argoproj.io/v1alpha1';
const REFRESH = 'argocd.argoproj.io/refresh';
const REDIS = '127.0.0.1:6379';
const REPO_SERVER_PORT = '8081';

/** Argo CD's three CRDs, without schemas. As upstream, only an ApplicationSet has a status subresource. */
export const ARGO_CD_CRDS = ['Application', 'AppProject', 'ApplicationSet'].map((kind) => {
  const plural = `${kind.toLowerCase()}s`;
  const version = {
    name: 'v1alpha1',
    served: true,
    storage: true,
    subresources: kind === 'ApplicationSet' ? { status: {} } : {},
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.argoproj.io` },
    spec: { group: 'argoproj.io', scope: 'Namespaced', names: { kind, plural }, versions: [version] },
  };
});

/** A team's manifest, which gives an Application for each region. */
export function applicationSet(name: string, regions: string[]) {
  const template = {
    metadata: { name: `${name}-{{region}}` },
    spec: {
      project: 'default',
      source: { repoURL: 'file:///nowhere', path: '.' },
      destination: { server: 'https://kubernetes.default.svc', namespace: name },
    },
  };
  const generators = [{ list: { elements: regions.map((region) => ({ region })) } }];
  const spec = { generators, template, syncPolicy: { preserveResourcesOnDeletion: true } };
  return { apiVersion: API_VERSION, kind: 'ApplicationSet', metadata: { namespace: NAMESPACE, name }, spec };
}

/** What each of Argo CD's servers needs in the cluster, once the CRDs are there. `settings` go in `argocd-cm`. */
export function argoCdBasics(settings: Record<string, string> = {}): object[] {
  const metadata = (name: string) => ({
    name,
    namespace: NAMESPACE,
    labels: { 'app.kubernetes.io/part-of': 'argocd' },
  });
  const anything = {
    sourceRepos: ['*'],
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata('argocd-cm'), data: settings },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: metadata('argocd-secret'),
      data: { 'server.secretkey': 'a2V5' },
    },
    { apiVersion: API_VERSION, kind: 'AppProject', metadata: metadata('default'), spec: anything },
  ];
}

/** The environment in which the one `argocd` binary acts as `server`, keeping its files under `parent`. */
export function argoCdEnvironment(server: string, parent: string, kubeconfig: string) {
  const home = mkdtempSync(join(parent, 'argo-'));
  return {
    ARGOCD_BINARY_NAME: server,
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    ARGOCD_TLS_DATA_PATH: home,
    ARGOCD_SSH_DATA_PATH: home,
    ARGOCD_GNUPGHOME: home,
    ARGOCD_PLUGINSOCKFILEPATH: home,
    HOME: home,
    TMPDIR: home,
    KUBECONFIG: kubeconfig,
  };
}

export type ApplicationStatus = {
  sync?: { status: string; revision?: string };
  health?: { status: string };
  resources?: { group?: string; kind: string; name: string; status?: string; requiresPruning?: boolean }[];
  operationState?: { phase: string; message?: string; syncResult?: { revision: string } };
};

/** An Application with automated prune and self-heal, and the Git repository that it deploys. */
export class ArgoApplication {
  readonly #repository: string;
  #revision = '';

  constructor(
    readonly cluster: Cluster,
    readonly name: string,
    readonly options: {
      namespace?: string;
      syncOptions?: string[];
      retries?: number;
      spec?: JsonObject;
    } = {},
  ) {
    mkdirSync(join(cluster.plane.folder, 'git'), { recursive: true });
    this.#repository = mkdtempSync(join(cluster.plane.folder, 'git', `${name}-`));
    // A repo server in a Pod is another user.
    chmodSync(this.#repository, 0o755);
  }

  get #name() {
    return { namespace: NAMESPACE, name: this.name };
  }

  async #git(...args: string[]) {
    const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
    const result = await run('git', [...author, ...args], { cwd: this.#repository });
    expect(result.code, result.stderr).toBe(0);
    return result.stdout.trim();
  }

  /** Makes these objects all that is in Git, and has Argo CD look. The first push creates the Application. */
  async push(objects: object[]) {
    const folder = join(this.#repository, 'manifests');
    mkdirSync(folder, { recursive: true });
    for (const file of readdirSync(folder)) rmSync(join(folder, file));
    writeFileSync(join(folder, '.keep'), '');
    for (const [index, object] of objects.entries())
      writeFileSync(join(folder, `${index}.json`), JSON.stringify(object));
    const isNew = this.#revision === '';
    if (isNew) await this.#git('init', '--initial-branch=main');
    await this.#git('add', '--all');
    await this.#git('commit', '--allow-empty', '--message=Deploy');
    this.#revision = await this.#git('rev-parse', 'HEAD');
    if (isNew) await this.cluster.client.create(APPLICATIONS, this.#manifest(), { fieldManager: 'test' });
    else await this.refresh();
  }

  #manifest(): KubeObject {
    const { namespace = this.name, syncOptions = [], retries = 4, spec } = this.options;
    return {
      apiVersion: API_VERSION,
      kind: 'Application',
      metadata: { ...this.#name, finalizers: ['resources-finalizer.argocd.argoproj.io'] },
      spec: {
        project: 'default',
        source: { repoURL: `file://${this.#repository}`, path: 'manifests', targetRevision: 'main' },
        destination: { server: 'https://kubernetes.default.svc', namespace },
        syncPolicy: {
          automated: { prune: true, selfHeal: true, allowEmpty: true },
          // By default a failed sync is tried again for minutes.
          retry: { limit: retries, backoff: { duration: '1s', factor: 1 } },
          syncOptions,
        },
        ...spec,
      },
    };
  }

  get() {
    return this.cluster.client.get<KubeObject & { status?: ApplicationStatus }>(APPLICATIONS, this.#name);
  }

  patch(body: JsonObject) {
    return this.cluster.client.patch(APPLICATIONS, this.#name, body, { fieldManager: 'test' });
  }

  /** Resolves once Argo CD has compared the last push with the cluster anew. */
  async refresh() {
    await eventually(async () => {
      await this.patch({ metadata: { annotations: { [REFRESH]: 'hard' } } });
      await eventually(async () => !(await this.get())?.metadata.annotations?.[REFRESH]);
      expect((await this.get())?.status?.sync?.revision).toBe(this.#revision);
    });
  }

  /** Waits until Argo CD is Synced with the last push, and has no sync under way. */
  synced() {
    return eventually(async () => {
      const application = await this.get();
      const status = application?.status;
      expect(status?.sync, JSON.stringify(status)).toMatchObject({
        status: 'Synced',
        revision: this.#revision,
      });
      expect(application?.['operation'], status?.operationState?.message).toBeUndefined();
      return status!;
    });
  }

  /** Waits until Argo CD is Synced with the last push or has given up on it, and gives its error. */
  async outcome() {
    let error: string | undefined;
    await eventually(async () => {
      const application = await this.get();
      const { sync, operationState } = application?.status ?? {};
      const hasFailed =
        operationState?.phase === 'Failed' && operationState.syncResult?.revision === this.#revision;
      error = hasFailed ? operationState.message : undefined;
      expect(application?.['operation'], operationState?.message).toBeUndefined();
      if (!hasFailed)
        expect(sync, JSON.stringify(application?.status)).toMatchObject({
          status: 'Synced',
          revision: this.#revision,
        });
    });
    return error;
  }

  async deploy(objects: object[]) {
    await this.push(objects);
    return this.synced();
  }

  /** Starts a cascading delete. */
  delete() {
    return this.cluster.client.delete(APPLICATIONS, this.#name);
  }

  /** Stands in for the refresh that Argo CD makes every few minutes, at which it tries a refused delete again. */
  refreshUntilGone() {
    return eventually(async () => {
      if (!(await this.get())) return true;
      await this.patch({ metadata: { annotations: { [REFRESH]: 'normal' } } });
      return false;
    });
  }
}

export type ArgoCdOptions = {
  release?: 'argocd-2.12' | 'argocd-3.3';
  /** Go in `argocd-cm`, e.g. `application.resourceTrackingMethod`. */
  settings?: Record<string, string>;
};

/**
 * Installs Argo CD's CRDs and settings, and runs its repo server and application controller until the cluster stops.
 * Their logs are in `cluster.plane.folder`. The controller binds its metrics to every address, hence the private network.
 * It prunes in the foreground, so this starts the garbage collector too: apply your CRDs first.
 */
export async function startArgoCd(
  cluster: Cluster,
  { release = 'argocd-3.3', settings }: ArgoCdOptions = {},
) {
  const { plane } = cluster;
  const [binary, redis, runInside] = await Promise.all([
    pinnedProgram(release),
    pinnedProgram('redis'),
    privateNetwork(plane, 'argocd'),
    cluster.apply(ARGO_CD_CRDS).then(() => cluster.apply(argoCdBasics(settings))),
  ]);
  await cluster.startGarbageCollector();
  const runServer = (name: string, ready: RegExp, args: string[], env = {}) =>
    runInside({
      name,
      binary,
      args: [`--redis=${REDIS}`, '--loglevel=info', ...args],
      env: { ...argoCdEnvironment(name, plane.folder, plane.kubeconfig), ...env },
      isReady: (log) => ready.test(log),
    });
  await runInside({
    name: 'redis',
    binary: redis,
    args: ['--bind', '127.0.0.1', '--save', ''],
    isReady: (log) => log.includes('Ready to accept connections'),
  });
  await runServer('argocd-repo-server', /is listening on/, [
    '--address=127.0.0.1',
    `--port=${REPO_SERVER_PORT}`,
    '--metrics-address=127.0.0.1',
    '--disable-tls',
    '--revision-cache-expiration=1s',
  ]);
  await runServer('argocd-application-controller', /Starting configmap\/secret informers/, [
    `--namespace=${NAMESPACE}`,
    `--repo-server=127.0.0.1:${REPO_SERVER_PORT}`,
    '--repo-server-plaintext',
    '--self-heal-timeout-seconds=1',
    ...(release === 'argocd-3.3' ? ['--commit-server=127.0.0.1:8086'] : []),
  ]);
}
