import { z } from 'zod';

export const httpUrl = z
  .string()
  .max(2048)
  .regex(/^https?:[/][/][^/?#@ ]+([/?][^# ]*)?$/);

export const caBundle = z.string().optional().describe('Base64 of the PEM certificates to trust.');

export const tokenSecretRef = z
  .strictObject({
    namespace: z.string().min(1).describe("The Secret's namespace."),
    name: z.string().min(1).describe("The Secret's name."),
    key: z.string().min(1).default('token').describe('The key that holds the token.'),
  })
  .optional()
  .describe('A bearer token to send.');

export type TokenSecretRef = NonNullable<z.output<typeof tokenSecretRef>>;

export const basicAuthSecretRef = z
  .strictObject({
    namespace: z.string().min(1).describe("The Secret's namespace."),
    name: z.string().min(1).describe("The Secret's name."),
  })
  .optional()
  .describe('A Secret whose keys username and password are sent as basic authentication.');

export type BasicAuthSecretRef = NonNullable<z.output<typeof basicAuthSecretRef>>;
