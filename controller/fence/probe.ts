import { MIGRATIONS } from '../api/migration.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { CONFIG_MAPS } from '../kube/resources.ts';

export type Probe = {
  migration: string;
  /** A policy refuses a dry run that sets this annotation, with a message that matches `proof`. */
  annotation: string;
  proof: RegExp;
  /** A target cluster has no Migration to patch, so a ConfigMap stands in. */
  remote?: boolean;
};

/** The policy's message, if the API server enforces it now. A stored policy takes up to a second to get there. */
export async function probePolicy(client: KubeClient, probe: Probe): Promise<string | undefined> {
  const metadata = { name: probe.migration, annotations: { [probe.annotation]: 'true' } };
  // A rollback may be waiting for the answer.
  const options = { dryRun: true, urgent: 'foremost', fieldManager: 'shadowshift-probe' } as const;
  const standIn = {
    apiVersion: 'v1',
    kind: CONFIG_MAPS.kind,
    metadata: { ...metadata, namespace: 'default' },
  };
  try {
    if (probe.remote) await client.create(CONFIG_MAPS, standIn, options);
    else await client.patch(MIGRATIONS, metadata, { metadata }, options);
    return undefined;
  } catch (error) {
    if (hasCode(error, 403) && probe.proof.test(error.message)) return error.message;
    throw error;
  }
}
