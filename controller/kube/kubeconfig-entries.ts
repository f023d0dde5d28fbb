import type * as library from '@kubernetes/client-node';
// The package's index and its KubeConfig class take a second to import. This module takes 20 ms.
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { dirname, resolve, sep } from 'node:path';
import { z } from 'zod';
import { UserError } from '../data/errors.ts';
import { summarize } from '../data/text.ts';

/** One item of `clusters`, `users` or `contexts`. `file` is absent for a kubeconfig that was given as text. */
export type Entry = { name: string; value: unknown; source: string; field: string; file?: string };

const text = z.string().nullish();
const texts = z.array(z.string()).nullish();
const flag = z.boolean().nullish();

// The library checks no types, so these do. They also drop its `token-file` key, which kubectl does not know.
const clusterSchema = z.object({
  server: z.string().min(1),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string().min(1),
  args: texts,
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
});

const providerSchema = z.object({ name: z.string(), config: z.record(z.string(), z.unknown()).nullish() });

const userSchema = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
  exec: execSchema.nullish(),
  'auth-provider': providerSchema.nullish(),
});

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

export type ExecConfig = z.output<typeof execSchema>;

/** The library's cluster, and the fields of kubectl's that it leaves out. */
export type Cluster = library.Cluster & { disableCompression?: boolean; execExtension?: unknown };

/** The library's user, and the fields of kubectl's that it leaves out. */
export type User = Omit<library.User, 'exec' | 'authProvider'> & {
  exec?: ExecConfig;
  authProvider?: z.output<typeof providerSchema>;
  tokenFile?: string;
  impersonateUid?: string;
  impersonateGroups?: string[];
  impersonateExtra?: Record<string, string[]>;
  /** The kubeconfig that defines the user, where renewed tokens are stored. */
  definedIn?: string;
};

function check<T>(schema: z.ZodType<T>, { value, source, field }: Entry): T {
  const result = schema.safeParse(value ?? {});
  if (result.success) return result.data;
  const problems = result.error.issues.map(
    ({ path, message }) => `${[field, ...path].join('.')}: ${message}`,
  );
  throw new UserError(`${source} is not a kubeconfig: ${summarize(problems)}`);
}

/** Paths in a kubeconfig are relative to the file that names them. */
function locate({ file }: Entry, path: string | null | undefined): string | undefined {
  return (path && file ? resolve(dirname(file), path) : path) || undefined;
}

export function readCluster(entry: Entry): Cluster {
  const fields = check(clusterSchema, entry);
  const [cluster] = newClusters([{ name: entry.name, cluster: fields }]) as [library.Cluster];
  const extension = fields.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec');
  return {
    ...cluster,
    caFile: locate(entry, cluster.caFile),
    disableCompression: fields['disable-compression'] ?? undefined,
    execExtension: extension?.extension,
  };
}

export function readUser(entry: Entry): User {
  const fields = check(userSchema, entry);
  const [user] = newUsers([{ name: entry.name, user: fields }]) as [User];
  const { exec } = user;
  return {
    ...user,
    certFile: locate(entry, user.certFile),
    keyFile: locate(entry, user.keyFile),
    exec: exec?.command.includes(sep) ? { ...exec, command: locate(entry, exec.command) ?? '' } : exec,
    tokenFile: locate(entry, fields.tokenFile),
    impersonateUid: fields['as-uid'] ?? undefined,
    impersonateGroups: fields['as-groups'] ?? undefined,
    impersonateExtra: fields['as-user-extra'] ?? undefined,
    definedIn: entry.file,
  };
}

export function readContext(entry: Entry): z.output<typeof contextSchema> {
  return check(contextSchema, entry);
}
