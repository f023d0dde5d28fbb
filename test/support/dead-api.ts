import { expect, onTestFinished } from 'vitest';
import { listableResources } from '../../controller/kube/discovery.ts';
import type { Cluster } from './cluster.ts';
import { eventually } from './wait.ts';

const API_SERVICES = {
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
  plural: 'apiservices',
  namespaced: false,
};

/** Registers an aggregated API whose Service does not exist, until the test ends. Gives its group version. */
export async function addDeadApi(cluster: Cluster): Promise<string> {
  const [group, version] = ['dead.example.com', 'v1'];
  const metadata = { name: `${version}.${group}` };
  const spec = {
    group,
    version,
    groupPriorityMinimum: 1,
    versionPriority: 1,
    service: { namespace: 'default', name: 'absent' },
  };
  const untilFailed = (expected: string[]) =>
    eventually(async () => expect((await listableResources(cluster.client)).failed).toEqual(expected));
  await cluster.apply({ apiVersion: API_SERVICES.apiVersion, kind: API_SERVICES.kind, metadata, spec });
  onTestFinished(async () => {
    await cluster.client.delete(API_SERVICES, metadata);
    await untilFailed([]);
  });
  await untilFailed([`${group}/${version}`]);
  return `${group}/${version}`;
}
