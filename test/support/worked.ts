import { fileURLToPath } from 'node:url';
import { shadowCrd } from '../../controller/api/shadow-crd.ts';
import { readCrds, readMigration, readObjects } from '../../controller/cli/files.ts';
import type { Cluster } from './cluster.ts';

export const workedFolder = (name: string) =>
  fileURLToPath(new URL(`../../shadow-crds/${name}`, import.meta.url));

/** A worked Migration, with no wait for operators that these tests do not have. */
export async function workedMigration(name: string) {
  const migration = await readMigration(`${workedFolder(name)}/migration.yaml`);
  migration.spec.handover.drainSeconds = 0;
  return migration;
}

/** Installs a folder's old-crds.yaml and new-crds.yaml. */
export async function installBothApis(cluster: Cluster, folder: string, { shadow }: { shadow: boolean }) {
  const next = await readCrds([`${folder}/new-crds.yaml`]);
  await cluster.apply(await readCrds([`${folder}/old-crds.yaml`]));
  await cluster.apply(shadow ? next.map((crd) => shadowCrd(crd)) : next);
}

export async function applyFile(cluster: Cluster, path: string) {
  return cluster.apply(await readObjects([path]));
}
