import type { Command } from 'commander';
import { Option } from 'commander';
import { pino } from 'pino';
import type { KubeObject } from '../../api/object.ts';
import { resourcesOfCrd } from '../../api/shadow-crd.ts';
import { createConverter } from '../../inplace/converter.ts';
import { createWebhookServer } from '../../inplace/server.ts';
import { compileInPlace } from '../../inplace/versions.ts';
import { CRDS } from '../../kube/resources.ts';
import { bind } from '../../telemetry/listen.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { collect, readCrds, readMigration } from '../files.ts';

type Flags = ConnectionFlags & {
  filename: string;
  crd?: string[];
  tlsCertFile: string;
  tlsKeyFile: string;
  bindAddress: string;
};

/** How long reviews in flight get after a signal. */
const DRAIN_MS = 2000;

async function crdsFor(flags: Flags): Promise<KubeObject[]> {
  if (!flags.crd) return usingCluster(flags, async (client) => (await client.list(CRDS)).items);
  const crds = await readCrds(flags.crd);
  // Refuses a file whose CRDs are malformed.
  crds.forEach(resourcesOfCrd);
  return crds;
}

async function serve(flags: Flags): Promise<void> {
  const { spec } = await readMigration(flags.filename);
  // Rules that can never work are refused before any cluster is asked.
  compileInPlace(spec, () => undefined);
  const convert = createConverter(spec, await crdsFor(flags));
  const log = pino({
    base: undefined,
    formatters: { level: (level) => ({ level }) },
    timestamp: pino.stdTimeFunctions.isoTime,
  });
  const server = await createWebhookServer({
    convert,
    certFile: flags.tlsCertFile,
    keyFile: flags.tlsKeyFile,
    log,
  });
  const listener = await bind(server, flags.bindAddress, '--bind-address', 'https');
  const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
  log.info(`serving conversions at ${listener.url}/convert`);
  await stopped;
  setTimeout(() => void listener.close(), DRAIN_MS).unref();
  await new Promise((resolve) => server.close(resolve));
}

export function define(command: Command): void {
  command
    .requiredOption('-f, --filename <file>', 'the Migration whose rules lead from one version to another')
    .addOption(
      new Option('--crd <file>', "the CRDs with both versions; can be repeated (default: the cluster's)")
        .argParser(collect)
        .conflicts(['kubeconfig', 'context', 'as', 'asGroup']),
    )
    .requiredOption('--tls-cert-file <file>', 'the PEM certificate; read again when it changes')
    .requiredOption('--tls-key-file <file>', 'its PEM private key')
    .option('--bind-address <address>', 'where to listen; use :9443 in a Pod', '127.0.0.1:9443');
  withConnection(command).action(serve);
}
