import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import type { Registration } from '../api/registration.ts';
import { messageOf } from '../data/errors.ts';
import type { Tokens } from '../kube/tokens.ts';
import { callFunction } from './protocol.ts';

/** Asks the new side's function what it would do with a standby target. Only /observe is called. */
export async function verifyTarget(
  { metadata, spec }: Registration,
  tokens: Tokens,
  target: KubeObject,
): Promise<Finding[]> {
  const veto = (problem: string, fix: string): Finding[] => [
    {
      object: objectKey(target),
      reason: 'NotVerified',
      message: `the function of ${metadata.name} ${problem}`,
      fix,
    },
  ];
  if (target.apiVersion !== spec.typeRef.apiVersion) {
    return veto(`takes ${spec.typeRef.apiVersion}`, `register it for ${target.apiVersion}`);
  }
  try {
    const { exists, upToDate } = await callFunction(spec, tokens, 'observe', target);
    if (exists && upToDate) return [];
    const problem = exists ? 'would update the resource' : 'does not find the resource, and would create it';
    return veto(problem, 'correct the transform or the function');
  } catch (error) {
    return veto(`gave no proof: ${messageOf(error)}`, 'repair the function; the check is repeated');
  }
}
