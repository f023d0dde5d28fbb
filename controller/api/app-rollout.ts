import { z } from 'zod';
import type { ObjectMeta } from './object.ts';
import { GROUP } from './object.ts';
import { failureReason } from './rollout-status.ts';

/** On an AppMigration, written in the same patch as the `spec.state` that it explains. */
export const ROLLOUT_ANNOTATION = `${GROUP}/rollout`;

const appRollout = z.object({
  migrationUid: z.string(),
  /** Counted from 1. */
  wave: z.int32().min(1),
  /** None: the policy had no gates. */
  result: z.enum(['None', 'Pending', 'Passed', 'Failed']),
  since: z.iso.datetime(),
  /** For Failed: the rollout's count of resumes at the time. */
  resumes: z.int32().min(0).optional(),
  gate: z.string().max(63).optional(),
  reason: failureReason.optional(),
  /** What the gate saw. The only field that may quote users' data. */
  value: z.string().max(512).optional(),
  /** Digests of the UIDs of the children before cutover, if a gate asks for `lostChildren`. */
  children: z.array(z.string()).optional(),
  /** Set before the cutover if a gate asks for `observed`. */
  awaitsOperator: z.boolean().optional(),
});
export type AppRollout = z.output<typeof appRollout>;

/** An app's wave and gate result. Undefined until a policy takes the app, or if the annotation is garbled. */
export function rolloutOf(record: { metadata: ObjectMeta }): AppRollout | undefined {
  const text = record.metadata.annotations?.[ROLLOUT_ANNOTATION];
  if (text === undefined) return undefined;
  try {
    return appRollout.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
