import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, type Dispatcher } from 'undici';
import { parse } from 'yaml';
import type { KubeObject, Resource } from '../../controller/api/object.ts';
import type { WatchEvent } from '../../controller/kube/client.ts';
import type { Cluster } from './cluster.ts';
import { run, type RunOptions } from './process.ts';

export type ProxyOptions = {
  args?: string[];
  /** The operator's own kubeconfig; the administrator's by default. */
  kubeconfig?: string;
  env?: RunOptions['env'];
};
export type TestProxy = Awaited<ReturnType<typeof startProxy>>;

/** `shadowshift proxy` as a process of its own, which ends with the cluster at the latest. */
export async function startProxy(
  cluster: Cluster,
  migration: object,
  side: 'source' | 'target',
  options: ProxyOptions = {},
) {
  const folder = mkdtempSync(join(cluster.plane.folder, `proxy-${side}-`));
  const [file, kubeconfig] = [join(folder, 'migration.json'), join(folder, 'kubeconfig')];
  writeFileSync(file, JSON.stringify(migration));
  const args = [
    'proxy',
    '-f',
    file,
    '--side',
    side,
    '--write-kubeconfig',
    kubeconfig,
    ...(options.args ?? []),
  ];
  const env = { KUBECONFIG: options.kubeconfig ?? cluster.kubeconfig, ...options.env };
  let earlierOutput = '';
  let running = cluster.startCli(args, { env });
  const started = async () =>
    JSON.parse((await running.waitFor(/^.*"proxy started".*$/m))[0]) as { url: string; metricsUrl?: string };
  const { url, metricsUrl } = await started();
  const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'));
  const ca = Buffer.from(clusters[0].cluster['certificate-authority-data'], 'base64');
  const authorization = `Bearer ${users[0].user.token}`;
  const agent = new Agent({ connect: { ca } });
  const client = await cluster.connect({ kubeconfig });
  return {
    url,
    metricsUrl,
    folder,
    kubeconfig,
    client,
    agent,
    ca,
    authorization,
    pid: () => running.child.pid!,
    output: () => earlierOutput + running.stdout() + running.stderr(),
    stop: () => running.stop(),
    kill: () => running.stop('SIGKILL'),
    async restart() {
      earlierOutput += (await running.stop('SIGKILL')).stdout;
      running = cluster.startCli(args, { env });
      await started();
    },
    kubectl: (kubectlArgs: string[], input?: string) =>
      run(cluster.plane.binaries.kubectl!, kubectlArgs, {
        input,
        env: { KUBECONFIG: kubeconfig, KUBECACHEDIR: mkdtempSync(join(folder, 'cache-')) },
      }),
    /** One request as the operator would send it. */
    async http(
      method: Dispatcher.HttpMethod,
      path: string,
      body?: string | Buffer,
      headers: Record<string, string> = {},
    ) {
      const all = { authorization, 'content-type': 'application/json', ...headers };
      const reply = await agent.request({ origin: url, method, path, body, headers: all });
      const text = await reply.body.text();
      return { code: reply.statusCode, headers: reply.headers, text, json: () => JSON.parse(text) };
    },
    /** Lists and then watches, as an operator does. `events` fills with `TYPE name`. */
    async watch(resource: Resource, from?: string) {
      const resourceVersion = from ?? (await client.list(resource)).resourceVersion;
      const [events, objects, stopping] = [[] as string[], [] as KubeObject[], new AbortController()];
      const onEvent = ({ type, object }: WatchEvent) => {
        if (type !== 'BOOKMARK') events.push(`${type} ${object.metadata.name}`);
        objects.push(object);
      };
      await new Promise<void>((onOpen, reject) => {
        client.watch(resource, { resourceVersion, onOpen, onEvent, signal: stopping.signal }).catch(reject);
      });
      return { events, objects, stop: () => stopping.abort() };
    },
  };
}
