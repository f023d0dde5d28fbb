import { z } from 'zod';
import type { ObjectMeta } from './object.ts';
import { API_VERSION } from './object.ts';

export type Stored<Spec, Status> = {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec: Spec;
  status?: Status;
};

export type PrinterColumn = { name: string; type: string; jsonPath: string; priority?: number };
export type Validation = { rule: string; message: string };

/** Everything that a CRD is generated from. */
export type KindDefinition = {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  description: string;
  shortNames?: string[];
  spec: z.ZodType;
  status?: z.ZodType;
  columns: PrinterColumn[];
  validations?: Validation[];
};

export function defineKind(definition: Omit<KindDefinition, 'apiVersion'>): KindDefinition {
  return { apiVersion: API_VERSION, ...definition };
}

/** Schema metadata for a rule that the API server enforces. */
export function rule(expression: string, message: string): { 'x-kubernetes-validations': Validation[] } {
  return { 'x-kubernetes-validations': [{ rule: expression, message }] };
}

export const AGE_COLUMN: PrinterColumn = {
  name: 'Age',
  type: 'date',
  jsonPath: '.metadata.creationTimestamp',
};

export function conditionColumn(name: string, type: string, field: 'status' | 'message'): PrinterColumn {
  return { name, type: 'string', jsonPath: `.status.conditions[?(@.type=="${type}")].${field}` };
}

export const count = z.int32().min(0);
export const generation = z.int().min(0).describe('The metadata.generation that this reflects.');
export const stringMap = z.record(z.string(), z.string());
export const expression = z.string().min(1).max(16_384);
export const apiVersion = z
  .string()
  .max(317)
  .regex(/^([a-z0-9]([-a-z0-9.]*[a-z0-9])?[/])?[a-z][-a-z0-9]*$/)
  .describe('Group and version, such as apps.example.com/v1.');
export const kind = z
  .string()
  .max(63)
  .regex(/^[A-Za-z][-A-Za-z0-9]*$/);

export const labelSelector = z.strictObject({
  matchLabels: stringMap.optional().describe('Labels that must all be present with these values.'),
  matchExpressions: z
    .array(
      z.strictObject({
        key: z.string().min(1).describe('The label.'),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('The test.'),
        values: z.array(z.string()).optional().describe('For In and NotIn.'),
      }),
    )
    .optional()
    .describe('Requirements that must all hold.'),
});
export type LabelSelector = z.output<typeof labelSelector>;
