import { connect, createServer, type Socket } from 'node:net';
import { afterAll, beforeAll } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { listableResources } from '../../controller/kube/discovery.ts';
import { install } from '../../controller/kube/install.ts';
import { inParallel } from '../../controller/kube/parallel.ts';
import { CRDS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { listen } from '../support/proxies.ts';
import { eventually } from '../support/wait.ts';
import { crd } from '../support/widgets.ts';
import { range, sized } from './rig.ts';

export const UNRELATED_CRDS = sized(300);
const ROUND_TRIP_MS = 50;

function delay(from: Socket, to: Socket) {
  const later = (act: () => void) => setTimeout(act, ROUND_TRIP_MS / 2);
  from
    .setNoDelay()
    .on('data', (chunk) => later(() => to.write(chunk)))
    .on('error', () => {})
    .on('close', () => later(() => to.destroy()));
}

/** A production cluster's shape: hundreds of kinds, at a distance. Only `kubeconfig` takes the slow way. */
export function useCrowdedCluster() {
  const cluster = useCluster();
  const crowd = { cluster, kubeconfig: '', connections: 0 };
  let close: (() => void) | undefined;
  beforeAll(async () => {
    await install(cluster.client, DEFAULT_NAMESPACE);
    const kinds = range(UNRELATED_CRDS).map((index) => ({
      apiVersion: `vendor-${index % 30}.example.org/v1`,
      kind: `Thing${index}`,
      plural: `things${index}`,
      namespaced: true,
    }));
    await inParallel(kinds, (kind) => cluster.client.create(CRDS, crd(kind, {})));
    await eventually(async () => {
      const { resources } = await listableResources(cluster.client);
      return resources.filter(({ kind }) => kind.startsWith('Thing')).length === kinds.length;
    });
    // The API server starts a kind's cache at its first use.
    await inParallel(kinds, (kind) => cluster.client.list(kind));

    const link = await listen(
      createServer((client) => {
        const server = connect(Number(new URL(cluster.plane.server).port), '127.0.0.1');
        crowd.connections++;
        client.on('close', () => crowd.connections--);
        delay(client, server);
        delay(server, client);
      }),
    );
    close = link.close;
    crowd.kubeconfig = cluster.plane.writeKubeconfig({ server: `https://127.0.0.1:${link.port}` });
  });
  afterAll(() => close?.());
  return crowd;
}
