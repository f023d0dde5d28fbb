// The library's ExecAuth is not used: it sets no KUBERNETES_EXEC_INFO, gives the plugin no terminal, and hides
// its standard error, where a sign-in prompt appears.
import { exportCluster } from '@kubernetes/client-node/dist/config_types.js';
import { spawn } from 'node:child_process';
import { z } from 'zod';
import { UserError } from '../data/errors.ts';
import { truncate } from '../data/text.ts';
import type { Cluster, ExecConfig } from './kubeconfig-entries.ts';
import { readPem } from './kubeconfig.ts';

/** Long enough for a person to sign in through a browser. */
const PLUGIN_TIMEOUT_MS = 300_000;

const replySchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData)),
});
export type ExecCredential = z.output<typeof replySchema>['status'];

/** The plugin gets the CA itself, never the name of its file. */
function clusterInfo(cluster: Cluster): object {
  const ca = readPem(cluster.caData, cluster.caFile);
  const caData = ca && Buffer.from(ca).toString('base64');
  const exported = exportCluster({ ...cluster, caData, caFile: undefined }) as { cluster: object };
  const fields = { ...exported.cluster, 'disable-compression': cluster.disableCompression };
  const set = Object.entries(fields).filter(([, value]) => value);
  return { ...Object.fromEntries(set), config: cluster.execExtension ?? null };
}

function pluginEnvironment(exec: ExecConfig, cluster: Cluster, interactive: boolean): NodeJS.ProcessEnv {
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
  return {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
}

/** Runs a kubeconfig's credential plugin once, by the client.authentication.k8s.io protocol. */
export function runExecPlugin(
  exec: ExecConfig,
  cluster: Cluster,
  signal: AbortSignal,
): Promise<ExecCredential> {
  const interactive = exec.interactiveMode !== 'Never' && Boolean(process.stdin.isTTY);
  return new Promise((resolve, reject) => {
    const fail = (problem: string): void =>
      reject(new UserError(`the credential plugin ${exec.command} ${problem}`));
    if (exec.interactiveMode === 'Always' && !interactive) return fail('needs a terminal');
    const child = spawn(exec.command, exec.args ?? [], {
      env: pluginEnvironment(exec, cluster, interactive),
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', process.stderr.isTTY ? 'inherit' : 'pipe'],
      signal,
    });
    const timer = setTimeout(() => child.kill('SIGKILL'), PLUGIN_TIMEOUT_MS).unref();
    let output = '';
    let complaint = '';
    child.stdout?.setEncoding('utf8').on('data', (chunk: string) => (output += chunk));
    child.stderr?.setEncoding('utf8').on('data', (chunk: string) => {
      complaint += chunk;
      // A person must see a sign-in prompt while the plugin waits, also through a pipe.
      process.stderr.write(chunk);
    });
    child.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') return fail(`could not run: ${error.message}`);
      fail(`is not installed${exec.installHint ? `: ${exec.installHint.trim()}` : ''}`);
    });
    child.on('close', (code, killedBy) => {
      clearTimeout(timer);
      const said = truncate(complaint.replace(/\s+/g, ' ').trim(), 300);
      if (code !== 0) return fail(`failed (${killedBy ?? `exit ${code}`})${said && `: ${said}`}`);
      try {
        resolve(replySchema.parse(JSON.parse(output)).status);
      } catch {
        fail('printed no ExecCredential with a token or a client certificate');
      }
    });
  });
}
