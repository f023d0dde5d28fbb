import { z } from 'zod';
import type { Stored } from './common.ts';
import * as common from './common.ts';
import { conditions } from './conditions.ts';
import { caBundle, httpUrl, tokenSecretRef } from './endpoint.ts';
import { GROUP } from './object.ts';

const { count } = common;

/** Outside the reserved prefix, so that `rename.finalizers` can name it like any operator's. */
export const FUNCTION_FINALIZER = `functions.${GROUP}/cleanup`;

const spec = z.strictObject({
  typeRef: z
    .strictObject({ apiVersion: common.apiVersion, kind: common.kind.describe('The kind.') })
    .meta(common.rule('self == oldSelf', 'typeRef is immutable; create another Registration'))
    .describe('The custom resources that the function reconciles.'),
  endpoint: httpUrl.describe('The base URL of /observe, /create, /update and /delete.'),
  verify: z
    .boolean()
    .default(false)
    .describe('A cutover to this kind needs the function to report the resource as existing and up to date.'),
  pollSeconds: count.min(1).max(86_400).default(60).describe('The pause between observations of one object.'),
  timeoutSeconds: count.min(1).max(300).default(10).describe('How long one call may take.'),
  maxReplyBytes: count.min(1024).max(16_777_216).default(1_048_576).describe('The largest reply.'),
  caBundle,
  tokenSecretRef,
});

const status = z.object({
  observedGeneration: common.generation.optional(),
  conditions: conditions.optional().describe('Ready.'),
});

export type RegistrationSpec = z.output<typeof spec>;
export type Registration = Stored<RegistrationSpec, z.output<typeof status>>;

export const REGISTRATIONS = common.defineKind({
  kind: 'Registration',
  plural: 'registrations',
  namespaced: false,
  description: 'A Registration makes an HTTP function the operator of one kind.',
  spec,
  status,
  columns: [
    { name: 'API', type: 'string', jsonPath: '.spec.typeRef.apiVersion' },
    { name: 'Kind', type: 'string', jsonPath: '.spec.typeRef.kind' },
    common.conditionColumn('Ready', 'Ready', 'status'),
    common.conditionColumn('Status', 'Ready', 'message'),
    common.AGE_COLUMN,
  ],
});
