import type { KubeObject } from '../api/object.ts';
import { resourcesOfCrd } from '../api/shadow-crd.ts';
import type { ConversionCall, Conversions, KindLookup } from '../transform/types.ts';
import { readCrds } from './files.ts';

/** The files may hold the real CRD of a kind that the Migration names in its shadow group. */
export async function readKinds(paths: string[]): Promise<KindLookup> {
  const known = (await readCrds(paths)).flatMap(resourcesOfCrd);
  return ({ apiVersion, kind }) => {
    const named = known.filter((type) => type.kind === kind);
    const shadowed = apiVersion.replace('.shadow.dev/', '/');
    // Where both APIs have one name and version, the shadow group stands for the CRD given last.
    return (
      named.find((type) => type.apiVersion === apiVersion) ??
      named.findLast((type) => type.apiVersion === shadowed)
    );
  };
}

/** Runs the rules until they have every reply that they need from conversion webhooks. */
export async function withWebhooks<Result extends { pending: ConversionCall[] }>(
  run: (replies: Conversions) => Result,
): Promise<Result> {
  const replies = new Map<string, KubeObject>();
  for (;;) {
    const result = run(replies);
    if (result.pending.length === 0) return result;
    // Imported late: most Migrations have no webhook, and need no HTTP stack.
    const { convertByWebhook } = await import('../kube/conversion.ts');
    for (const call of result.pending) replies.set(call.id, await convertByWebhook(call));
  }
}
