import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { messageOf, UserError } from '../data/errors.ts';
import { summarize } from '../data/text.ts';

export const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

const text = z.string().nullish();
const texts = z.array(z.string()).nullish();

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string().min(1),
  args: texts,
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: z.boolean().nullish(),
});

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
  'auth-provider': z.object({ name: z.string(), config: z.unknown().optional() }).nullish(),
});

const name = z.coerce.string();
const kubeconfigSchema = z.object({
  'current-context': text,
  clusters: z.array(z.object({ name, cluster: clusterSchema.nullish() })).nullish(),
  users: z.array(z.object({ name, user: userSchema.nullish() })).nullish(),
  contexts: z.array(z.object({ name, context: z.object({ cluster: text, user: text }).nullish() })).nullish(),
});

type Kubeconfig = z.output<typeof kubeconfigSchema>;
export type Cluster = z.output<typeof clusterSchema>;
export type User = z.output<typeof userSchema>;
export type ExecConfig = z.output<typeof execSchema>;
/** One context, resolved: where to connect, and as whom. */
export type Access = { cluster: Cluster; user: User };

const USER_FILES = ['tokenFile', 'client-certificate', 'client-key'] as const;

function parseKubeconfig(content: string, source: string): Kubeconfig {
  let document: unknown;
  try {
    document = parse(content, { merge: true, uniqueKeys: false, logLevel: 'error' });
  } catch (error) {
    // The parser's own message quotes the line, which may hold a credential.
    const line = (error as { linePos?: { line: number }[] }).linePos?.[0]?.line;
    throw new UserError(`${source} is not valid YAML${line ? ` at line ${line}` : ''}`);
  }
  const result = kubeconfigSchema.safeParse(document ?? {});
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join('.') || 'top'}: ${message}`);
  return fail(`${source} is not a kubeconfig: ${summarize(problems)}`);
}

function fail(message: string): never {
  throw new UserError(message);
}

/** Paths in a kubeconfig are relative to the file that names them. */
function readKubeconfig(path: string): Kubeconfig {
  const config = parseKubeconfig(readConfigFile(path, 'kubeconfig'), path);
  const absolute = (file: string): string => resolve(dirname(path), file);
  for (const { cluster } of config.clusters ?? []) {
    if (cluster) cluster['certificate-authority'] &&= absolute(cluster['certificate-authority']);
  }
  for (const { user } of config.users ?? []) {
    if (!user) continue;
    for (const field of USER_FILES) user[field] &&= absolute(user[field]);
    if (user.exec?.command.includes(sep)) user.exec.command = absolute(user.exec.command);
  }
  return config;
}

export function readConfigFile(path: string, what: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    return fail(`cannot read the ${what} ${path}: ${messageOf(error).replace(/^\w+: |, \w+( '.*)?$/g, '')}`);
  }
}

/** As in kubectl, the first file to define a name, or the current context, wins. */
function selectContext(configs: Kubeconfig[], wanted: string | undefined, source: string): Access {
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const known = `it has ${summarize(contexts.map((entry) => entry.name)) || 'none'}`;
  const chosen =
    wanted ||
    configs.map((config) => config['current-context']).find(Boolean) ||
    fail(`${source} sets no current-context: choose a context (${known})`);
  const context =
    contexts.find((entry) => entry.name === chosen)?.context ??
    fail(`${source} has no context "${chosen}" (${known})`);
  const missing = (what: 'cluster' | 'user'): never =>
    fail(`${source} has no ${what} "${context[what] ?? ''}", which the context "${chosen}" names`);
  const clusters = configs.flatMap((config) => config.clusters ?? []);
  const cluster = clusters.find((entry) => entry.name === context.cluster)?.cluster ?? missing('cluster');
  if (!context.user) return { cluster, user: {} };
  const users = configs.flatMap((config) => config.users ?? []);
  return {
    cluster,
    user: (users.find((entry) => entry.name === context.user) ?? missing('user')).user ?? {},
  };
}

export function inClusterAccess(env: NodeJS.ProcessEnv, directory: string): Access | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) return undefined;
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(directory, 'ca.crt'),
    },
    user: { tokenFile: join(directory, 'token') },
  };
}

/** kubectl's order: the flag, the files in KUBECONFIG, ~/.kube/config, then the Pod's ServiceAccount. */
export function loadAccess(
  { kubeconfig, context }: { kubeconfig?: string; context?: string },
  env: NodeJS.ProcessEnv = process.env,
  serviceAccountDirectory = SERVICE_ACCOUNT_DIRECTORY,
): Access {
  const candidates = env['KUBECONFIG']
    ? env['KUBECONFIG'].split(delimiter).filter(Boolean)
    : [join(env['HOME'] ?? homedir(), '.kube', 'config')];
  const paths = kubeconfig ? [kubeconfig] : candidates.filter((path) => existsSync(path));
  if (paths.length > 0) return selectContext(paths.map(readKubeconfig), context, paths.join(delimiter));
  return (
    (context ? undefined : inClusterAccess(env, serviceAccountDirectory)) ??
    fail(`no kubeconfig at ${candidates.join(', ')}: pass --kubeconfig or set KUBECONFIG`)
  );
}

/** For a kubeconfig that someone else wrote: it may neither run a program here nor read a local file. */
export function untrustedAccess(content: string, source: string, context: string | undefined): Access {
  const { cluster, user } = selectContext([parseKubeconfig(content, source)], context, source);
  const refused: string[] = (['exec', 'auth-provider', ...USER_FILES] as const).filter(
    (field) => user[field],
  );
  if (cluster['certificate-authority']) refused.push('certificate-authority');
  if (refused.length > 0) {
    fail(
      `${source} uses ${refused.join(', ')}, which would run a program or read a file on the controller: ` +
        'embed a token, or client-certificate-data and client-key-data, and certificate-authority-data',
    );
  }
  return { cluster, user };
}
