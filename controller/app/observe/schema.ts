import { qualifiedName } from '../../api/object.ts';
import type { KubeClient } from '../../kube/client.ts';
import { customResourceOf } from '../../kube/discovery.ts';
import { CRDS } from '../../kube/resources.ts';
import type { Outcome } from '../model/outcomes.ts';
import { DONE, unknown } from '../model/outcomes.ts';
import type { Kind } from '../model/setup.ts';
import { schemaHashOf } from '../model/setup.ts';

/** A changed CRD prunes at once, and reaches the setup a moment later. */
export async function checkSchema(client: KubeClient, { resource, schemaHash }: Kind): Promise<Outcome> {
  const name = qualifiedName(resource);
  const crd = await client.get(CRDS, { name }, { urgent: true });
  const current = crd && customResourceOf(crd, resource.apiVersion);
  return current && schemaHashOf(current) === schemaHash
    ? DONE
    : unknown(name, 'its schema has just changed');
}
